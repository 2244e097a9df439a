from nantonac.datasets.describe import describe_questions
from tests.datasets.tabular.helpers import read_csv
from tests.factories import make_dataset, make_question


def test_describe_questions_two_questions_give_one_sentence_each():
    dataset = read_csv("""
        id,Rank [A],Rank [B],Rank [C],Rate [A],Rate [B],Rate [C]
        a,2,3,1,5,5,1
        b,3,1,2,,4,4
    """)
    assert describe_questions(dataset) == [
        "2 people ordered 3 items; the first put C first.",
        "2 people rated 3 items (2 to 3 each) from 1 to 5; the first liked A and B best, at 5.",
    ]


def test_describe_questions_rounds_give_one_sentence():
    rounds = [[[0, 1], [1, 2, 3]], [[2, 0], []]]
    dataset = make_dataset(*(make_question(f"q-{n}", "order", r) for n, r in enumerate(rounds, 1)))
    assert describe_questions(dataset) == [
        "2 people ordered 4 items in 3 tasks (2 to 3 items each)."
    ]


def test_describe_questions_long_tie_abbreviates_names():
    dataset = read_csv("user,item,rank\n" + "".join(f"a,{item},1\n" for item in "ABCD") + "a,E,5")
    assert describe_questions(dataset) == [
        "1 person ordered 5 items; they put A, B and 2 others joint first."
    ]
