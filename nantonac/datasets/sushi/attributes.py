"""The columns of SUSHI's `sushi3.udata` that describe respondents, and their codes' labels."""

_AGE_GROUPS = ("15–19", "20–29", "30–39", "40–49", "50–59", "60 and over")
_PREFECTURES = """
    Hokkaido Aomori Iwate Akita Miyagi Yamagata Fukushima Niigata Ibaraki Tochigi Gunma Saitama
    Chiba Tokyo Kanagawa Yamanashi Shizuoka Nagano Aichi Gifu Toyama Ishikawa Fukui Shiga Mie Kyoto
    Osaka Nara Wakayama Hyogo Okayama Hiroshima Tottori Shimane Yamaguchi Ehime Kagawa Tokushima
    Kochi Fukuoka Nagasaki Saga Kumamoto Kagoshima Miyazaki Oita Okinawa Abroad
"""
_REGIONS = """
    Hokkaido Tohoku Hokuriku Kanto/Shizuoka Nagano/Yamanashi Chukyo Kinki Chugoku Shikoku Kyushu
    Okinawa Abroad
"""
_RESIDENCE = {
    "prefecture": tuple(_PREFECTURES.split()),
    "region": tuple(_REGIONS.split()),
    "east_west": ("east", "west"),
}

# Attribute name → (column index, label of each code).
ATTRIBUTE_COLUMNS = {
    "gender": (1, ("male", "female")),
    "age_group": (2, _AGE_GROUPS),
    **{
        f"{name}_{period}": (index, labels)
        for period, first_index in (("childhood", 4), ("current", 7))
        for index, (name, labels) in enumerate(_RESIDENCE.items(), first_index)
    },
}
