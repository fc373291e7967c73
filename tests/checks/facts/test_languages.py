from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from babel.units import format_unit
from hypothesis import given, settings
from hypothesis import strategies as st

from ciagent.checks.facts import Stance, Statement, find_values, language_of, scale_of, scaled
from ciagent.checks.facts.clauses import sentences
from ciagent.checks.facts.languages import LANGUAGES


def meanings(text, language=None):
    return [(value.kind, value.meaning) for value in find_values(text, language)]


@pytest.mark.parametrize(
    ("text", "words", "english"),
    [
        ("90 jours", "90 jours", "90 days"),
        ("C'est 10 $ par Go et par mois.", "10 $ par Go et par mois", "$10 per GB per month"),
        ("Vous avez 2 To de stockage.", "2 To", "2 TB"),
        ("Le prix est de 2 500 € pour vous.", "2 500 €", "€2,500"),
        ("Nous sommes ouverts de 9h30 à 18h.", "9h30 à 18h", "9:30am-6pm"),
        ("La livraison prend de 3 à 5 jours ouvrés.", "3 à 5 jours ouvrés", "3-5 business days"),
        ("Dès le 1er mars 2026.", "1er mars 2026", "March 1, 2026"),
        ("Cuesta 5 USD al mes.", "5 USD al mes", "5 USD per month"),
        ("Tienes treinta y cinco días.", "treinta y cinco días", "35 days"),
        ("Son 2,5 millones de euros.", "2,5 millones de euros", "€2,500,000"),
        ("El total es $2,388 al año.", "$2,388 al año", "$2388 a year"),
        ("Vence el 3 de marzo de 2026.", "3 de marzo de 2026", "2026-03-03"),
        ("Abrimos de 9:00 a 18:00 horas.", "9:00 a 18:00 horas", "9am-6pm"),
        ("Hay un 15 por ciento de descuento.", "15 por ciento", "15%"),
        ("Custa US$ 0,05 por GB.", "US$ 0,05 por GB", "0.05 USD per GB"),
        ("O plano custa R$ 1.299,90 ao ano.", "R$ 1.299,90 ao ano", "1299.90 BRL per year"),
        ("Atendemos das 8h às 17h30.", "8h às 17h30", "8am-5:30pm"),
        ("14 Werktage", "14 Werktage", "14 business days"),
        ("Die Reichweite ist 1.500 km.", "1.500 km", "1,500 km"),
        ("Innerhalb von zwei Monaten.", "zwei Monaten", "2 months"),
        ("Es kostet 9 € pro Nutzer und Monat.", "9 € pro Nutzer und Monat", "€9/user/month"),
        ("9 bis 17 Uhr", "9 bis 17 Uhr", "9am-5pm"),
        ("Der Umsatz ist 1,2 Mio. €.", "1,2 Mio. €", "€1.2 million"),
        ("3. März 2026", "3. März 2026", "March 3, 2026"),
        ("11:0-19:0", "11:0-19:0", "11am-7pm"),
        ("17:30-23:0", "17:30-23:0", "5:30pm-11pm"),
        ("8:0-2:0", "8:0-2:0", "8am-2am"),
        ("11:00 am to 21:00 pm", "11:00 am to 21:00 pm", "11am-9pm"),
        ("11 am till midnight", "11 am till midnight", "11:00-0:00"),
        ("Open 9h-18h.", "9h-18h", "9am-6pm"),
        ("It takes 12h-24h.", "12h-24h", "12 to 24 hours"),
        ("Due 9-Jan-22.", "9-Jan-22", "2022-01-09"),
        ("Due Jan 9, '22.", "Jan 9, '22", "2022-01-09"),
        ("Valid until 03/2026.", "03/2026", "March 2026"),
        ("Since 2026-03.", "2026-03", "March 2026"),
        ("Calls cost 16p a minute.", "16p a minute", "16 pence per minute"),
        ("Power is 30c a kWh.", "30c a kWh", "30 cents per kWh"),
        ("Speed (0.9 Gbps)", "0.9 Gbps", "0.9 gigabits per second"),
        ("The balance is -$5.", "-$5", "$-5"),
        ("Net income was $(1,234) million.", "$(1,234) million", "-$1.234 billion"),
        ("Sales changed by (1.7)%.", "(1.7)%", "-1.7%"),
    ],
)
def test_a_value_means_the_same_however_it_is_written(text, words, english):
    assert [value.text for value in find_values(text)] == [words]
    assert meanings(text) == meanings(english)


@pytest.mark.parametrize(
    "text",
    [
        "Ya no cuesta 20 €.",
        "Der Tarif kostet nicht mehr 20 €.",
        "Le prix n'est plus de 20 €.",
        "O plano não custa 20 €.",
    ],
)
def test_negation_is_read_in_each_language(text):
    assert Statement(text).find("€20").stance is Stance.CONTRADICTED


@pytest.mark.parametrize("text", ["No cuesta más de 20 €.", "Es kostet nicht mehr als 20 €."])
def test_a_limit_is_not_a_negation(text):
    assert Statement(text).find("€20").stance is Stance.STATED


@pytest.mark.parametrize(
    "text",
    ["Los Angeles to Rio de Janeiro: 1.125 kg", "Pro: 5 GB", "They die at 3.125 volts", "Plan E"],
)
def test_foreign_looking_words_do_not_change_the_language(text):
    assert language_of(text) == "en"


def test_a_german_date_does_not_end_a_sentence():
    assert len(list(sentences("Er gilt ab dem 3. März 2026. Danach nicht."))) == 2


@settings(max_examples=40)
@given(st.sampled_from(LANGUAGES), st.integers(1, 10**8), st.dates().filter(lambda d: d.year > 999))
def test_what_babel_writes_is_read_back(language, cents, day):
    price, day = Decimal(cents) / 100, day.replace(year=2000 + day.year % 25 * 4)
    written = format_currency(price, "EUR", locale=language)
    assert meanings(written, language) == meanings(f"€{price}")
    written = format_unit(cents, "duration-day", locale=language)
    assert meanings(written, language) == meanings(f"{cents} days")
    assert meanings(format_date(day, "long", locale=language), language) == meanings(str(day))


@pytest.mark.parametrize(
    ("heading", "scale"),
    [
        ("(in millions, except per share)", 10**6),
        ("What was revenue? Answer in USD billions.", 10**9),
        ("Revenue ($000s)", 1000),
        ("Sales (€m)", 10**6),
        ("Umsatz für das Jahr in Mio. €", 10**6),
        ("Chiffre d'affaires en millions d'euros pour le groupe", 10**6),
        ("Trusted by millions", None),
        ("Revenue was $5 million", None),
        ("Length (m)", None),
    ],
)
def test_a_heading_sets_a_scale(heading, scale):
    assert scale_of(heading) == scale


def test_a_scale_applies_only_to_plain_figures():
    values = find_values("$12,645; $3 billion; 4%; 2022; $1.20 per share; 30 days")
    assert [scaled(value, Decimal(10**6)).text for value in values] == [
        "$12,645 million",
        *(value.text for value in values[1:]),
    ]
    assert scaled(values[0], Decimal(10**6)).meaning == find_values("$12.645bn")[0].meaning


@pytest.mark.parametrize(
    ("fact", "answer", "stated"),
    [
        ("ISO 27001", "We are ISO/IEC 27001 certified.", True),
        ("ISO/IEC 27001", "We hold ISO 27001:2022.", True),
        ("ISO 27001", "We hold ISO/IEC 27017.", False),
        ("--dry-run", "Pass `--dry-run`.", True),
        ("--force", "You can force it with `--force-all`.", False),
        ("$5", "Your balance is -$5.", False),
        ("$5", "Hobby - $5", True),
        ("19:18", "Posted 2022-01-09 19:18:59", True),
    ],
)
def test_codes_and_signs(fact, answer, stated):
    assert (Statement(answer).find(fact).stance is Stance.STATED) is stated
