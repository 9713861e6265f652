"""What a column's name says about its cells."""

import re
import unicodedata
from functools import lru_cache

_INDEX_NAMES = re.compile(
    r"|#|unnamed 0(?: \d+)?|index level \d+|(?:row )?(?:index|idx|no|nr|num|number)|row|rownames?|rowid|serial(?: no)?"
    r"|id(?: .*)?|.* id|(?:user|customer|passenger|patient|order|record|sample|item|product)id"
    r"|(?:.* )?(?:no|nr|num|number|key|uid)|record|instant|.*[号號]"
)
_CODE_NAMES = re.compile(
    r"zip|postal|postcode|code\b|\b(?:id|plz|cep|fips|sku|phone|tel|isbn|ssn)\b|邮编|编号|编码|代码|号码"
)


def _words(name: str) -> str:
    """In lower case with single spaces: PassengerId, passenger_id and "Passenger ID" are alike."""
    return re.sub(r"[\s_.:-]+|(?<=[a-z])(?=[A-Z])|(?<=[^\x00-\x7f])(?=ID$|id$)", " ", name).strip().lower()


@lru_cache(1024)
def names_an_index(name: str) -> bool:
    return _INDEX_NAMES.fullmatch(_words(name)) is not None


def names_a_code(name: str) -> bool:
    return _CODE_NAMES.search(_words(name)) is not None


def folded(name: str) -> str:
    """Equal for names that differ only in case, in the width of characters or in the spaces around them."""
    return unicodedata.normalize("NFKC", name).strip().casefold()
