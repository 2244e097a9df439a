"""Students' nicknames, derived from the room's code and the response number."""

import zlib
from functools import cache
from itertools import product

from nantonac.core.translation import N_, _, get_language

# A translation of either list needs as many distinct words, in any order.
_ADJECTIVES = N_(
    "Agile Amber Azure Bold Brave Breezy Bright Brisk Calm Cheery Clever Cosmic Curious Daring "
    "Dapper Eager Fabled Gentle Glad Golden Grand Happy Hardy Jolly Keen Kind Lively Loyal "
    "Lucky Lunar Mellow Merry Mighty Misty Nimble Noble Plucky Polar Quick Quiet Royal Silver "
    "Solar Steady Sunny Swift Wise Witty"
)
_ANIMALS = N_(
    "Alpaca Badger Bison Cheetah Condor Crane Dolphin Eagle Egret Elk Falcon Finch Gazelle "
    "Gecko Hare Hawk Hedgehog Heron Ibis Jaguar Kestrel Koala Lark Lemur Leopard Lion Llama "
    "Lynx Marten Meerkat Moose Narwhal Ocelot Orca Osprey Otter Owl Panda Penguin Puffin Robin "
    "Sparrow Swan Tiger Toucan Wombat Wren Zebra"
)
_NICKNAMES = [" ".join(words) for words in product(_ADJECTIVES.split(), _ANIMALS.split())]
_NICKNAME_STRIDE = 1013  # Coprime with len(_NICKNAMES), so the sequence has full period.


def get_nickname(code: str, number: int) -> str:
    return _NICKNAMES[(zlib.crc32(code.encode()) + number * _NICKNAME_STRIDE) % len(_NICKNAMES)]


def translate_nickname(nickname: str) -> str:
    return _translate_nickname(nickname, get_language())


@cache
def _translate_nickname(nickname: str, language: str) -> str:
    """`language` is the current language, as a cache key."""
    adjective, animal = (
        _(words).split()[words.split().index(word)]
        for words, word in zip((_ADJECTIVES, _ANIMALS), nickname.split(), strict=True)
    )
    return _("{adjective} {animal}", adjective=adjective, animal=animal)
