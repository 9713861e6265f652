"""What a column's name says about its cells."""

import re
import unicodedata
from functools import lru_cache

_INDEX_NAMES = re.compile(
    r"#|(?:row )?(?:index|idx|no|nr|num|number)|row|rowid|serial(?: no)?"
    r"|id(?: .*)?|.* id|(?:user|customer|passenger|patient|order|record|sample|item|product)id"
    r"|(?:.* )?(?:no|nr|num|number|key|uid)|record|instant|.*[号號]"
)
# What R, pandas, Dask, Spark and Excel call a column of row labels that had no name.
_ROW_LABEL_NAMES = re.compile(r"|unnamed 0(?: \d+)?|(?:index )?level \d+|row ?names?|null dask index")
_MADE_UP_NAMES = re.compile(r"X(?:\.\d)?|\.\.\.\d|X\.\.\.1|V1|_c0|Column1|VAR1")
# A short table may well be about these.
_AMOUNT_NAMES = re.compile(r"(?:.* )?(?:num|number|key)|.*[号號](?<!编号|序号|編號|序號|学号)")
_CODE_NAMES = re.compile(
    r"zip|postal|postcode|code\b|\b(?:id|plz|cep|fips|sku|phone|tel|isbn|ssn)\b|邮编|编号|编码|代码|号码"
)
_INDIVIDUALS = (
    "customer|cust|client|user|patient|subject|participant|respondent|person|member|subscriber|account|acct|borrower"
    "|applicant|employee|student|household|policy|policyholder|player|driver|visitor|donor|kunden?"
)
_INDIVIDUAL_NAMES = re.compile(
    rf"(?:{_INDIVIDUALS}) ?(?:name|code|ref|no|nr|num|number|nummer|key)?|(?:.* )?(?:{_INDIVIDUALS}) ?(?:id|uid|uuid)"
    rf"|id (?:{_INDIVIDUALS})|(?:客户|用户|患者|会员|账户)(?:编号|号| ?id)?"
)
_IDENTIFIER_NAMES = re.compile(r"(?:.* )?(?:id|uid|uuid|guid)|id .*|.*编号")
# The identifier of a kind or a place describes a row, and new rows will have the same ones.
_KINDS = re.compile(
    r"\b(?:type|kind|category|class|status|plan|segment|channel|brand|country|state|region|city|zone|zip|postcode)\b"
)
_TIME_NAMES = re.compile(
    r"(?:calendar |fiscal )?(day|week|month|quarter|period|year|time)(?: index| number| no| id)?"
    r"|(?:.* )?(date|time) ?(?:stamp)?"
)
_DATE_NAMES = re.compile(r"\b(?:date|datum|fecha|day|when|timestamp|joined|created)\b|日期")
_BIRTH_NAMES = re.compile(r"birth|\b(?:dob|born)\b|geburt|naissance|nacimiento|nascimento|nascita|geboorte|出生|生日")


@lru_cache(1024)
def _words(name: str) -> str:
    """In lower case with single spaces: PassengerId, passenger_id and "Passenger ID" are alike."""
    return re.sub(r"[\s_.:-]+|(?<=[a-z])(?=[A-Z])|(?<=[^\x00-\x7f])(?=ID$|id$)", " ", name).strip().lower()


@lru_cache(1024)
def names_an_index(name: str) -> bool:
    return names_row_labels(name) or _INDEX_NAMES.fullmatch(_words(name)) is not None


def names_row_labels(name: str) -> bool:
    return _ROW_LABEL_NAMES.fullmatch(_words(name)) is not None


@lru_cache(1024)
def may_name_a_counter(name: str, is_short_table: bool) -> bool:
    """Whether a column that counts the rows, 1, 2, 3 and so on, is there only to count them."""
    if names_an_index(name):
        return not _AMOUNT_NAMES.fullmatch(_words(name))
    # Examples for teaching often have an X of 1, 2, 3.
    return _MADE_UP_NAMES.fullmatch(name) is not None and not (is_short_table and name in ("X", "V1"))


@lru_cache(1024)
def names_an_individual(name: str) -> bool:
    return _INDIVIDUAL_NAMES.fullmatch(_words(name)) is not None


@lru_cache(1024)
def names_an_identifier(name: str) -> bool:
    """Stricter than `names_an_index`, since a column with repeats that is called a number is often a count."""
    words = _words(name)
    return names_an_individual(name) or bool(_IDENTIFIER_NAMES.fullmatch(words) and not _KINDS.search(words))


def time_unit(name: str) -> str | None:
    """What a column of numbers counts, if it is named as the time of a row: day, year, date, time and so on."""
    match = None if names_a_birth(name) else _TIME_NAMES.fullmatch(_words(name))
    return match and (match[1] or match[2])


def names_a_date(name: str) -> bool:
    return _DATE_NAMES.search(_words(name)) is not None or names_a_birth(name)


def names_a_birth(name: str) -> bool:
    return _BIRTH_NAMES.search(_words(name)) is not None


def names_a_code(name: str) -> bool:
    return _CODE_NAMES.search(_words(name)) is not None


def folded(name: str) -> str:
    """Equal for names that differ only in case, in the width of characters or in the spaces around them."""
    return unicodedata.normalize("NFKC", name).strip().casefold()
