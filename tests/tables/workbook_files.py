"""Workbooks that xlsxwriter cannot write."""

import zipfile

_ODS = "urn:oasis:names:tc:opendocument:xmlns"


def rewritten(path, old, new):
    """A copy of a workbook with some of its XML replaced."""
    copy = path.with_stem(path.stem + "-rewritten")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old.encode(), new.encode()))
    return copy


def ods(path, rows):
    """A sheet from pairs of how often a row is repeated and the XML of its cells."""
    spaces = " ".join(f'xmlns:{name}="{_ODS}:{name}:1.0"' for name in ("office", "table", "text"))
    body = "".join(f'<table:table-row table:number-rows-repeated="{n}">{cells}</table:table-row>' for n, cells in rows)
    sheet = f'<office:spreadsheet><table:table table:name="Log">{body}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        content = f"<office:document-content {spaces}><office:body>{sheet}</office:body></office:document-content>"
        archive.writestr("content.xml", content)
    return path
