import pytest

from plaintree.files import read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file."""

    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def column(read):
    """Read cells as one column of a table."""

    def column(*cells, **options):
        return read("x\tlabel\n" + "".join(f"{cell}\ta\n" for cell in cells), **options)["x"].to_list()

    return column
