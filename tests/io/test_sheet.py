import pandas as pd
import pytest
from anndata import read_h5ad

from countclass.io import read_counts


@pytest.fixture
def read(tmp_path):
    def read(sheet, header="gene,001,002,003", **options):
        (tmp_path / "counts.csv").write_text(f"{header}\ng1,1,2,3\ng2,10,20,30\n")
        if isinstance(sheet, str):
            (tmp_path / "sheet.csv").write_text(sheet)
            sheet = tmp_path / "sheet.csv"
        return read_counts(tmp_path / "counts.csv", sheet, **options)

    return read


def values(column):
    return [None if pd.isna(value) else value for value in column]


def test_joined_by_id_with_types_that_survive_storage(read, tmp_path):
    sheet = "label;id;age;dose;patient;stage\n tumor ;003;63;1,5;07;NA\n;001;41;0,25;08;1\nT/NK;002;52;;7;2\n"
    read(sheet).write_h5ad(tmp_path / "a.h5ad")
    obs = read_h5ad(tmp_path / "a.h5ad").obs
    assert {name: values(column) for name, column in obs.items()} == {
        "label": [None, "T/NK", "tumor"],
        "id": ["001", "002", "003"],
        "age": [41, 52, 63],
        "dose": [0.25, None, 1.5],
        "patient": ["08", "7", "07"],
        "stage": [1, 2, None],
    }


@pytest.mark.parametrize(
    "sheet",
    [
        '"","label"\n"c","z"\n"a","x"\n"b","y"\n',
        "label\nc\tz\na\tx\nb\ty\n",
        "My samples\nsample,label\nc,z\na,x\nb,y\n",
        "id,label,note\nc,z\na,x,late\nb,y\n",
        "file,label\nbam/c.bam,z\nbam/a.bam,x\nbam/b.bam,y\n",
    ],
)
def test_sheet_shapes(read, sheet):
    assert list(read(sheet, "gene,a,b,c").obs["label"]) == ["x", "y", "z"]


def test_a_data_frame_is_matched_by_its_index_and_left_alone(read):
    sheet = pd.DataFrame({"label": [" b", "", "a"], "ill": [True, False, True]}, index=["003", "002", "001"])
    before = sheet.copy()
    obs = read(sheet).obs
    assert (values(obs["label"]), values(obs["ill"])) == (["a", None, "b"], [True, False, True])
    assert sheet.equals(before)


def test_the_sheet_makes_samples_of_columns_named_like_annotation(read):
    assert list(read("id,day\nStart,0\nMiddle,3\nEnd,6\n", "gene,Start,Middle,End").obs["day"]) == [0, 3, 6]


def test_two_possible_id_columns_need_the_option(read):
    sheet = "row,id,label\n1,3,z\n2,1,x\n3,2,y\n"
    with pytest.raises(ValueError, match="different orders"):
        read(sheet, "gene,1,2,3")
    assert list(read(sheet, "gene,1,2,3", id_column="id").obs["label"]) == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("id,label\n1,a\n2,b\n3,c\n", "'001', '002', '003'.*'id' has '1', '2', '3' instead"),
        ("id,label\n001,a\n002,b\n", "1 of the 3 samples.*'003'"),
        ("id,label\n001,a\n002,b\n003,c\n002,d\n", "repeats '002'"),
        ("id,label,label\n001,a,a\n002,b,b\n003,c,c\n", "more than one column is called 'label'"),
    ],
)
def test_refusals(read, sheet, message):
    with pytest.raises(ValueError, match=message):
        read(sheet)


@pytest.mark.parametrize(
    ("sheet", "message", "expected"),
    [
        ("id,x\n001,1\n002,2\n003,3\n004,unknown\n", "rows '004' have no counts", [1, 2, 3]),
        ("id,x\n001,1\n002,2\n003,>89\n", "is text, not numbers, because of '>89'", ["1", "2", ">89"]),
        ("id,x\n001,a\n002,NA\n003,None\n", "read as missing", ["a", None, "None"]),
        ("id;x\n001;1.500\n002;2\n003;3\n", "could be a fraction", ["1.500", "2", "3"]),
    ],
)
def test_warnings(read, sheet, message, expected):
    with pytest.warns(UserWarning, match=message):
        assert values(read(sheet).obs["x"]) == expected
