import io
import unicodedata
from base64 import b64decode

import pytest
from PIL import Image

from nantonac import NantonacError
from nantonac.survey.definition.parsing import parse_uploaded_items


def create_png(mode="RGB", colour=0):
    content = io.BytesIO()
    Image.new(mode, (4, 4), colour).save(content, "PNG")
    return content.getvalue()


@pytest.mark.parametrize("header", ["picture", "Datei"])
@pytest.mark.parametrize("file_name", [unicodedata.normalize("NFD", "bäh.png"), "bäh.PNG"])
def test_parse_uploaded_items_finds_picture_despite_header_case_and_accents(header, file_name):
    files = {"t.csv": f"name,{header}\nFlan,bäh.png\nTart,\n".encode(), file_name: create_png()}
    assert [bool(item["picture"]) for item in parse_uploaded_items("t.csv", files)] == [True, False]


def test_parse_uploaded_items_unused_picture_raises():
    with pytest.raises(NantonacError, match=r"No item has the picture 'flna\.png'"):
        parse_uploaded_items([{"name": "Flan"}], {"flna.png": create_png()})


def test_parse_uploaded_items_16_bit_greyscale_picture_keeps_brightness():
    (item,) = parse_uploaded_items([{"name": "Flan"}], {"flan.png": create_png("I;16", 100 * 257)})
    thumbnail = Image.open(io.BytesIO(b64decode(item["picture"].split(",")[1])))
    assert thumbnail.getpixel((0, 0)) == pytest.approx((100, 100, 100), abs=3)
