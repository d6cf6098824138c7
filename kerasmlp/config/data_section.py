"""The `data` section of a config."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kerasmlp.config.values import Amount, Count, Fraction, Section, Whole, as_list, spelled_freely

ScaleName = Literal["unit", "centered", "standard", "robust", "none"]
ColumnKind = Literal[
    "number",
    "category",
    "case_sensitive",
    "boolean",
    "date",
    "date_dmy",
    "date_mdy",
    "date_ymd",
    "duration",
]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"data.encoding cannot be '{name}'; give one such as cp1250") from None
    return name


class Augment(Section):
    shift: Amount = 0
    """Largest move along each axis, in pixels."""
    rotate: Annotated[Amount, Field(le=180)] = 0
    """Largest turn either way, in degrees."""
    zoom: Fraction = 0
    """Largest stretch of each axis, as a fraction."""
    elastic: Amount = 0
    """Typical size of a smooth random warp, in pixels."""


class Data(Section):
    source: Annotated[str, Field(min_length=1)] = "mnist"
    """`mnist`, `fashion_mnist`, `tfds:NAME`, or a path: a table, an `.npz`, an IDX folder or a
    folder of class folders."""
    test: Amount | str | None = None
    """A second path, or a fraction or row count to hold out. Unset: the source's own test split,
    else 0.2."""
    test_seed: Whole = 0
    """Draws held-out test rows. It is apart from `seed`, so that no seed of a sweep validates on
    another's test rows."""
    validation: Amount = 0.1
    """Fraction or row count taken from the training rows; 0 for none."""
    validation_from: Literal["random", "first"] = "random"
    """A stratified draw by `seed`, or the first rows."""
    folds: Annotated[Whole, Field(le=100)] | None = None
    """Cross-validation in place of one validation split; 0 for none. Unset: 5 for a sweep on your
    own data where one split would be too small to decide."""
    fold: Count | None = None
    """Train only the run that validates on this fold, counted from 1."""
    group: str | None = None
    """Tables: rows that share this column's value stay on one side of every split. It is no
    input."""
    time: str | None = None
    """Tables: by this column, held-out rows are later than the rows trained on. It stays an
    input, unless `data.drop` names it."""
    label: str | None = None
    """Tables: the label column. Unset: the one named `label`, `class`, `target` or `y`."""
    drop: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Tables: columns to leave out."""
    columns: dict[str, Annotated[ColumnKind, spelled_freely(ColumnKind)]] = {}
    """Tables: how to read a column, such as `postcode: category`. A column named here is kept."""
    header: bool | None = None
    """Tables: whether the first row names the columns, where the reader cannot tell."""
    sheet: str | None = None
    """Workbooks: the sheet to read, by name or counted from 1."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """Text tables that are not UTF-8: the code page, such as `cp1250`."""
    decimal: Literal[".", ","] | None = None
    """Text tables: the decimal mark, where cells such as `2.857` leave it open."""
    max_categories: Count = 5000
    """Tables: the most values of one column that get an input of their own."""
    scale: Annotated[ScaleName, spelled_freely(ScaleName, centred="centered")] = "unit"
    """`unit` is x/255 and `centered` (x-128)/255. `standard` and `robust` are fitted on the
    training rows."""
    image_size: Annotated[Count, Field(le=1024)] | None = None
    """Class folders: the side that pictures are resized to. Unset: their usual size, up to 64."""
    archives: str | None = None
    """`fashion_mnist` and `tfds:NAME`: a folder of archives downloaded by hand."""
    augment: Augment | None = None
    """Images: random distortions of the training rows."""

    @model_validator(mode="after")
    def _shares_are_fractions_or_counts(self) -> "Data":
        for key, share in (("validation", self.validation), ("test", self.test)):
            if isinstance(share, float) and share > 1 and not share.is_integer():
                raise ValueError(f"data.{key} is {share}; give a fraction below 1 or a row count")
        if self.folds == 1:
            raise ValueError("data.folds cannot be 1; give 2 or more, or 0 for one split")
        if self.fold and self.fold > (self.folds or 0):
            raise ValueError(f"data.fold is {self.fold}; set data.folds to that or more")
        return self
