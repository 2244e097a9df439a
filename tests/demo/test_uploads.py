import pytest

from nantonac import NantonacError
from nantonac.demo import uploads

RANKS_CSV = "respondent,item,rank\n" + "".join(
    f"p{user},Dish {(user + rank) % 300},{rank + 1}\n" for user in range(300) for rank in range(3)
)


def read_ranks(**read_options):
    return uploads.read_upload("ballots.csv", RANKS_CSV.encode(), read_options)


def test_read_upload_ranked_below_counts_implied_ranks_in_size(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 1_000_000)
    assert read_ranks(missing="not-shown").result.answer_count == 900
    with pytest.raises(NantonacError, match=r"ballots\.csv takes 4 MB"):
        read_ranks(missing="ranked-below")


def test_read_upload_confirmed_roles_keep_detected_orientation():
    content = b"item,Ann,Bob,Cy\nPie,5,4,4\nTart,5,5,1\nFlan,2,3,3\nCake,1,1,2\n"
    preview = uploads.read_upload("desserts.csv", content, {}).preview
    options = uploads.add_role_options({}, preview, preview.roles | {"Cake": "ignore"})
    dataset = uploads.read_upload("desserts.csv", content, options).result
    assert dataset.respondents == ("Ann", "Bob", "Cy")
    assert [item.name for item in dataset.items] == ["Pie", "Tart", "Flan"]


def test_upload_budget_exhausted_rejects_until_dataset_is_released(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_TOTAL_UPLOAD_BYTES", 250)
    budget = uploads.UploadBudget()
    admitted = [
        budget.admit_dataset(read_ranks().result, 100).select_questions(["1"]) for _ in range(2)
    ]
    with pytest.raises(NantonacError, match="no room"):
        budget.admit_dataset(read_ranks().result, 100)
    admitted.pop()
    assert budget.admit_dataset(read_ranks().result, 100).answer_count == admitted[0].answer_count
