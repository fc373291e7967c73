"""The words of Spanish, German, French and Portuguese that values are written with.

Units, currencies, months and magnitudes come from Babel's locale data. The tables here hold only
what Babel lacks: number words, business days, and the small words that link or negate values.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from ciagent.checks.facts.dates import MONTHS
from ciagent.checks.facts.numbers import in_words
from ciagent.checks.facts.units import UNITS

ENGLISH = "en"


@dataclass(frozen=True, slots=True)
class _Language:
    """In these strings an underscore stands for a space inside a phrase."""

    numbers: str
    """2 to 19, then the tens from 20 to 90."""
    compound: str
    """How a number such as 35 is put together."""
    per_period: str
    """The words that mean "per" only before a period, as in "al mes"."""
    function_words: str
    phrases: str
    """Entries of the form `english: translation translation`, separated by semicolons."""


_LANGUAGES = {
    "es": _Language(
        numbers="""dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince
            dieciséis diecisiete dieciocho diecinueve veinte treinta cuarenta cincuenta sesenta
            setenta ochenta noventa""",
        compound="{tens} y {ones}",
        per_period="al a_la y",
        function_words="""el la los las del al en con sin para que se su sus tu tus o pero más si
            hay como este esta lo desde durante cuando puede puedes tiene tienes incluye
            ya me has""",
        phrases="""per: por y_por por_cada; each: cada; to: a hasta; and: y; between: entre; of: de;
            a: un una; is: es son cuesta cuestan; not: no; no longer: ya_no; hundred: cien;
            instead of: en_lugar_de en_vez_de; twenty-four: veinticuatro; twenty-five: veinticinco;
            business days: día_hábil días_hábiles día_laborable días_laborables días_laborales;
            days: días_naturales; monthly: mensual mensuales; yearly: anual anuales;
            daily: diarios diarias; dollars: dólar dólares; cents: centavos céntimos;
            users: usuario usuarios persona personas; noon: mediodía; midnight: medianoche""",
    ),
    "de": _Language(
        numbers="""zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn
            fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig dreißig vierzig fünfzig sechzig
            siebzig achtzig neunzig""",
        compound="{ones}und{tens}",
        per_period="im am und",
        function_words="""der die das den dem des im am um ab mit ohne für von vom zu zum bei
            nach auf aus oder aber sie ihr ihre wir es wird werden hat haben können wenn
            in an so was also will""",
        phrases="""per: pro je und_pro; to: bis; and: und; between: zwischen; hundred: hundert;
            a: ein eine einen einem einer eines; is: ist sind kostet kosten beträgt; not: nicht;
            no longer: nicht_mehr; than: als; instead of: statt anstatt;
            days: kalendertage kalendertagen;
            business days: werktag werktage werktagen arbeitstag arbeitstage arbeitstagen;
            hours: std; monthly: monatlich; yearly: jährlich; daily: täglich;
            million: mio mio.; billion: mrd mrd.; midnight: mitternacht; o'clock: uhr;
            users: nutzer nutzern benutzer benutzern personen""",
    ),
    "fr": _Language(
        numbers="""deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze
            seize dix-sept dix-huit dix-neuf vingt trente quarante cinquante soixante soixante-dix
            quatre-vingts quatre-vingt-dix""",
        compound="{tens}-{ones}",
        per_period="le la",
        function_words="""le la les des du au aux en dans avec sans pour sur sous ou mais que qui
            vous votre vos nous il elle ce cette ne si chez pendant avez pouvez a on d s""",
        phrases="""per: par et_par; each: chaque; to: à jusqu'à; and: et; between: entre; of: de;
            a: un une; is: est sont coûte coûtent; not: pas pas_de; instead of: au_lieu_de;
            no longer: n'est_plus n'est_plus_de ne_coûte_plus; days: jours_calendaires;
            business days: jour_ouvré jours_ouvrés jour_ouvrable jours_ouvrables;
            years: année années; monthly: mensuels; yearly: annuels; cents: centimes;
            kb: ko; mb: mo; gb: go; users: utilisateur utilisateurs personne personnes;
            noon: midi; midnight: minuit""",
    ),
    "pt": _Language(
        numbers="""dois três quatro cinco seis sete oito nove dez onze doze treze catorze quinze
            dezesseis dezessete dezoito dezenove vinte trinta quarenta cinquenta sessenta setenta
            oitenta noventa""",
        compound="{tens} e {ones}",
        per_period="ao à",
        function_words="""o os as do da dos das no na nos nas ao em com sem para que se seu sua ou
            mas mais você tem pode são pelo pela durante quando inclui me""",
        phrases="""per: por e_por; each: cada; to: a até às; and: e; between: entre; of: de;
            a: um uma; two: duas; fourteen: quatorze; hundred: cem; is: é custa custam; not: não;
            no longer: já_não não_é_mais não_custa_mais; instead of: em_vez_de;
            business days: dia_útil dias_úteis; days: dias_corridos; monthly: mensal mensais;
            yearly: anual anuais; dollars: dólar dólares; cents: centavos; noon: meio-dia;
            users: usuário usuários utilizador utilizadores pessoa pessoas; midnight: meia-noite""",
    ),
}
LANGUAGES = tuple(_LANGUAGES)
_PERIODS = ("minute", "hour", "day", "week", "month", "year")
_MAGNITUDES = {3: "thousand", 6: "million", 9: "billion", 12: "trillion"}
# Stands for any other function word. It ends a counted noun, and no reader gives it a meaning.
_NEUTRAL_WORD = "then"


@cache
def dictionary(language: str) -> dict[str, str]:
    """Return the English for each lower-case word or phrase that takes part in a value."""
    from babel import Locale

    own, locale = _LANGUAGES[language], Locale(language)
    english = dict(_locale_phrases(locale))
    if language == "de":  # Babel has only the nominative: "Tage", but not "Tagen" or "Monats"
        periods = {word: unit for word, unit in english.items() if unit in _PERIODS}
        english |= {word + end: unit for word, unit in periods.items() for end in ("n", "s", "es")}
    for period in _PERIODS:
        name = _unit_names(locale, f"duration-{period}")["one"]
        english |= {f"{link} {name}": f"per {period}" for link in _split(own.per_period)}
    names = dict(zip((*range(2, 20), *range(20, 100, 10)), own.numbers.split(), strict=True))
    for tens in range(20, 100, 10):
        for ones in range(2, 10):
            names[tens + ones] = own.compound.format(tens=names[tens], ones=names[ones])
    english |= {name: in_words(number) for number, name in names.items()}
    english |= dict.fromkeys(own.function_words.split(), _NEUTRAL_WORD)
    for entry in own.phrases.split(";"):
        meaning, _, phrases = entry.partition(":")
        english |= dict.fromkeys(_split(phrases), meaning.strip())
    return english


def _split(phrases: str) -> list[str]:
    return [phrase.replace("_", " ") for phrase in phrases.split()]


def _locale_phrases(locale: Any) -> Iterator[tuple[str, str]]:
    for width in ("abbreviated", "wide"):
        for number, name in locale.months["format"][width].items():
            yield name.lower(), MONTHS[number - 1]
    for key in locale.unit_display_names:
        name = key.partition("-")[2].replace("-", " ")
        if name in UNITS and name != "pound":  # "libras" and "Pfund" are also money
            yield from ((written, name) for written in _unit_names(locale, key).values())
    for code, name in locale.currencies.items():
        if code.lower() in UNITS:
            plural = locale._data["currency_names_plural"].get(code, {}).get("other", name)
            yield from ((written.lower(), code) for written in (name, plural))
    for patterns in locale.compact_decimal_formats["long"].values():
        for exponent, magnitude in _MAGNITUDES.items():
            if pattern := patterns.get(str(10**exponent)):
                name = _without_number(pattern.pattern)
                yield from ((written, magnitude) for written in (name, f"{name} de"))


def _unit_names(locale: Any, key: str) -> dict[str, str]:
    # Babel's public functions format one given number. Only its data lists all forms of a name.
    patterns = locale._data["unit_patterns"][key].get("long", {})
    return {form: _without_number(patterns[form]) for form in ("one", "other") if form in patterns}


def _without_number(pattern: str) -> str:
    return " ".join(pattern.replace("{0}", "").strip("0").lower().split())
