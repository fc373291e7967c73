"""Units and currencies, their spellings, and the conversions between them that are exact."""

import re
from decimal import Decimal
from functools import lru_cache

from ciagent.checks.facts.value import Unit, ValueKind

# Each line lists a unit's name and other spellings, then its exact size in each dimension.
_DURATIONS = """
    millisecond ms msec: 0.001 s
    second sec s: 1 s
    minute min: 60 s
    hour hr h: 3600 s
    day calendar_day consecutive_day d diem: 86400 s
    week wk: 604800 s
    fortnight: 1209600 s
    month calendar_month mo mth: 1 month
    year calendar_year yr annum: 12 month, 31536000 s
    decade: 120 month
    business_day working_day work_day workday weekday banking_day: 1 business_day
    business_hour working_hour: 1 business_hour
"""
_QUANTITIES = """
    byte: 1 byte, 1 binary
    kilobyte kb: 1e3 byte, 1024 binary
    megabyte mb meg: 1e6 byte, 1048576 binary
    gigabyte gb gig: 1e9 byte, 1073741824 binary
    terabyte tb: 1e12 byte, 1099511627776 binary
    petabyte pb: 1e15 byte, 1125899906842624 binary
    kibibyte kib: 1024 byte
    mebibyte mib: 1048576 byte
    gibibyte gib: 1073741824 byte
    tebibyte tib: 1099511627776 byte
    kbps kb/s kbit/s kilobits_per_second: 1e3 bps
    mbps mb/s mbit/s megabits_per_second: 1e6 bps
    gbps gb/s gbit/s gigabits_per_second: 1e9 bps
    milligram mg: 0.001 g
    gram gramme g: 1 g
    kilogram kilo kg: 1000 g
    tonne metric_ton: 1e6 g
    ounce oz: 28.349523125 g
    lb: 453.59237 g
    pound: 453.59237 g, 1 GBP
    micrometre micrometer micron μm: 1e-6 m
    millimetre millimeter mm: 0.001 m
    centimetre centimeter cm: 0.01 m
    metre meter m: 1 m
    kilometre kilometer km: 1000 m
    inch inches: 0.0254 m
    foot feet ft: 0.3048 m
    yard yd: 0.9144 m
    mile mi: 1609.344 m
    millilitre milliliter ml: 0.001 l
    centilitre centiliter cl: 0.01 l
    litre liter l: 1 l
    cubic_metre cubic_meter m³ m3: 1000 l
    fluid_ounce fl_oz: 0.0295735295625 l
    gallon gal: 3.785411784 l
    square_metre square_meter sq_m m² m2: 1 m2
    square_kilometre square_kilometer sq_km km² km2: 1e6 m2
    square_foot square_feet sq_ft ft²: 0.09290304 m2
    hectare ha: 1e4 m2
    acre: 4046.8564224 m2
    square_mile sq_mi: 2589988.110336 m2
    km/h kph kmh kilometres_per_hour kilometers_per_hour: 1 kph
    mph miles_per_hour: 1.609344 kph
    watt w: 1 w
    kilowatt kw: 1000 w
    watt_hour wh: 1 wh
    kilowatt_hour kwh: 1000 wh
    volt v: 1 v
    amp ampere: 1 amp
    mah milliamp_hour: 1 mah
    hertz hz: 1 hz
    kilohertz khz: 1e3 hz
    megahertz mhz: 1e6 hz
    gigahertz ghz: 1e9 hz
    °c °_c degree_celsius degrees_celsius degrees_c celsius degrees_centigrade: 1 celsius
    °f °_f degree_fahrenheit degrees_fahrenheit degrees_f fahrenheit: 1 fahrenheit
    degree °: 1 degree, 1 celsius, 1 fahrenheit
    vcpu cpu virtual_cpu cpu_core vcpu_core core: 1 cpu
    pixel px: 1 px
    percentage_point pp: 1 pp
    x ×: 1 times
"""
_PERCENTS = """
    % percent per_cent pct: 1 %
    basis_point: 0.01 %
"""
# "$" and "dollar" match any country's dollar; see compare.py.
_CURRENCIES = """
    $ dollar buck: 1 USD
    cent ¢: 0.01 USD, 0.01 EUR
    usd us$ us_$ us_dollar u.s._dollar american_dollar: 1 USD
    cad ca$ c$ can$ canadian_dollar: 1 CAD
    aud a$ au$ australian_dollar: 1 AUD
    nzd nz$ new_zealand_dollar: 1 NZD
    sgd s$ singapore_dollar: 1 SGD
    hkd hk$ hong_kong_dollar: 1 HKD
    mxn mx$ peso: 1 MXN
    brl r$ reais: 1 BRL
    eur € euro: 1 EUR
    gbp £ pound_sterling pounds_sterling british_pound quid: 1 GBP
    pence penny: 0.01 GBP
    ¥: 1 JPY, 1 CNY
    jpy yen: 1 JPY
    cny yuan rmb: 1 CNY
    inr ₹ rs rs. rupee: 1 INR
    chf franc swiss_franc: 1 CHF
    krw ₩: 1 KRW
    sek: 1 SEK
    nok: 1 NOK
    dkk: 1 DKK
    pln zł zloty: 1 PLN
    zar rand: 1 ZAR
    aed dirham: 1 AED
    btc ₿ bitcoin: 1 BTC
"""


def _read_table(kind: ValueKind, table: str) -> dict[str, Unit]:
    units = {}
    for line in table.strip().splitlines():
        names, sizes = line.split(":")
        spellings = [name.replace("_", " ") for name in names.split()]
        scales = tuple((size.split()[1], Decimal(size.split()[0])) for size in sizes.split(","))
        unit = Unit(kind, spellings[0], scales)
        for spelling in spellings:
            units[spelling] = unit
            is_code = kind is ValueKind.MONEY and len(spelling) == 3  # Gbps is no plural of GBP
            if len(spelling) > 1 and spelling[-1].isalpha() and not is_code:
                units.setdefault(spelling + "s", unit)
    return units


UNITS = (
    _read_table(ValueKind.QUANTITY, _QUANTITIES)
    | _read_table(ValueKind.DURATION, _DURATIONS)
    | _read_table(ValueKind.PERCENT, _PERCENTS)
    | _read_table(ValueKind.MONEY, _CURRENCIES)
)
CURRENCY_PREFIX = (
    r"(?:(?i:US ?|CAN?|AU?|NZ|HK|MX|[CSR]))?\$|[€£¥₹₩₿]|Rs\.?"
    r"|(?i:USD|CAD|AUD|NZD|SGD|HKD|MXN|BRL|EUR|GBP|JPY|CNY|INR|CHF|KRW|SEK|NOK|DKK|PLN|ZAR|AED)"
    r"(?: ?\$)?"
)

_FIRST_WORDS = {spelling.split()[0] for spelling in UNITS if " " in spelling}
_PART = r"(?:u\.s\.|[^\W\d_]+(?:/[hs]\b|[23²³]\b)?)"
_WORDS = re.compile(rf"(°? ?{_PART}|[%°$€£¥¢₹₩×])([ -]{_PART})?([ -]{_PART})?", re.IGNORECASE)


def read_unit(text: str, start: int) -> tuple[Unit, int] | None:
    """Return the unit with the longest spelling at `start`, and its end position."""
    found = _WORDS.match(text, start)
    if not found:
        return None
    groups = (3, 2, 1) if found[1].lower() in _FIRST_WORDS else (1,)
    ends = [found.end(group) for group in groups if found[group]]
    if "/" in found[1]:
        ends.append(start + found[1].index("/"))
    for end in ends:
        if text[start:end].endswith("B/s"):  # bytes at a rate, where "b/s" is bits
            continue
        unit = UNITS.get(text[start:end].lower().replace("-", " "))
        if unit and not text[end : end + 1].isdigit():
            return unit, end
    return None


@lru_cache(maxsize=1024)
def is_period(name: str) -> bool:
    unit = UNITS.get(name.lstrip("0123456789. "))
    return unit is not None and unit.kind is ValueKind.DURATION
