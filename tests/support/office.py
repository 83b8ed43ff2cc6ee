"""Small documents, built as the formats' specifications describe them, and ways to look at them."""

import base64
import io
import os
import struct
import subprocess
import zipfile

from deskhand.packs.files import documents
from deskhand.packs.files.converters import reading
from deskhand.packs.files.converters.model import Ask

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
DRAWING = "http://schemas.openxmlformats.org/drawingml/2006"
SLIDE_SPACES = (
    f'xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" xmlns:a="{DRAWING}/main" '
    f'xmlns:c="{DRAWING}/chart" xmlns:r="{RELATIONS}"'
)
OPEN_SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{space}:1.0"'
    for name, space in {
        **{name: name for name in ("office", "text", "table", "style", "presentation")},
        "draw": "drawing",
        "dc": "dc",
        "fo": "xsl-fo-compatible",
    }.items()
)


def answer(name, data, **ask):
    """What the converter gives, in this process."""
    found = reading.read(io.BytesIO(data), documents.kind_of(data[: documents.HEAD], name), Ask(**ask))
    return found | {"text": "".join(text for _, text in found["sections"])}


def text_of(name, data, **ask):
    return answer(name, data, **ask)["text"]


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def changed_parts(before, after):
    old, new = parts_of(before), parts_of(after)
    return {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


def edited(writer, data, **given):
    """What one of the converter's writers makes, in this process."""
    return base64.b64decode(made) if (made := writer(io.BytesIO(data), **given)["data"]) else data


def relations(*links):
    listed = (
        f'<Relationship Id="r{at}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for at, (kind, to) in enumerate(links)
    )
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{"".join(listed)}</Relationships>'


def shape(*paragraphs, role=""):
    holder = f'<p:ph type="{role}"/>' * bool(role)
    body = "".join(f"<a:p>{one if '<' in one else f'<a:r><a:t>{one}</a:t></a:r>'}</a:p>" for one in paragraphs)
    return f"<p:sp><p:nvSpPr><p:cNvPr/><p:nvPr>{holder}</p:nvPr></p:nvSpPr><p:txBody>{body}</p:txBody></p:sp>"


def deck(*slides, notes="", chart="", hidden=()):
    """Its parts are numbered backwards, as after slides were moved. The notes and the chart belong to the first."""
    names = [f"slide{len(slides) - at}.xml" for at in range(len(slides))]
    listed = "".join(f'<p:sldId id="{256 + at}" r:id="r{at}"/>' for at in range(len(slides)))
    parts = {
        "_rels/.rels": relations(("officeDocument", "ppt/presentation.xml")),
        "ppt/presentation.xml": f"<p:presentation {SLIDE_SPACES}><p:sldIdLst>{listed}</p:sldIdLst></p:presentation>",
        "ppt/_rels/presentation.xml.rels": relations(*(("slide", f"slides/{name}") for name in names)),
        f"ppt/slides/_rels/{names[0]}.rels": relations(("chart", "../chart.xml"), ("notesSlide", "../notes.xml")),
        "ppt/notes.xml": f"<p:notes {SLIDE_SPACES}>{shape(notes, role='body')}{shape('1', role='sldNum')}</p:notes>",
        "ppt/chart.xml": f"<c:chartSpace {SLIDE_SPACES}>{chart}</c:chartSpace>",
    }
    for number, (name, shapes) in enumerate(zip(names, slides, strict=True), 1):
        tree = f"<p:cSld><p:spTree>{shapes}</p:spTree></p:cSld>"
        parts[f"ppt/slides/{name}"] = f'<p:sld {SLIDE_SPACES} show="{int(number not in hidden)}">{tree}</p:sld>'
    return zipped(parts)


def opendocument(kind, body, styles=""):
    content = (
        f"<office:document-content {OPEN_SPACES}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    return zipped({"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content})


def pdf_of(*pages, matrix="1 0 0 1", drawn="", extras=""):
    objects = ["<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[]>>>>"]
    objects += [f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(f'{3 + 2 * n} 0 R' for n in range(len(pages)))}]>>"]
    for number, text in enumerate(pages):
        font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        stream = f"{drawn} BT /F 12 Tf 14 TL {matrix} 20 100 Tm ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[-200 -200 600 400]/Contents {4 + 2 * number} 0 R{font}{extras}>>"
        ]
        objects += [f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream"]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode()


def compound(tree):
    """A compound file (MS-CFB) of small streams. `tree` maps names to bytes, or to further trees."""
    end, none = 0xFFFFFFFE, 0xFFFFFFFF
    entries, small, small_chain = [["Root Entry", 5, none, none, 0, 0]], b"", []

    def add(parent, items):
        nonlocal small
        for name, held in items.items():
            entries.append(entry := [name, 1, parent[3], none, end, 0])
            parent[3] = len(entries) - 1
            if isinstance(held, dict):
                add(entry, held)
            else:
                count = -(-len(held) // 64)
                entry[1], entry[4:] = 2, (len(small_chain), len(held))
                small_chain.extend([*range(len(small_chain) + 1, len(small_chain) + count), end])
                small += held.ljust(count * 64, b"\0")

    add(entries[0], tree)
    entries[0][4:] = 2, len(small)
    listing = b"".join(
        struct.pack("<64sHBB3I36xIQ", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1, none, *rest)
        for name, kind, *rest in entries
    )
    first_listed, chain = 2 + -(-len(small) // 512), [0xFFFFFFFD, end]
    for held in small, listing:
        chain += [*range(len(chain) + 1, len(chain) + -(-len(held) // 512)), end]
    header = struct.pack(
        "<8s16x5H10x8I", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 0xFFFE, 9, 6, 1, first_listed, 0, 4096, 1, 1, end, 0
    )
    tables = (struct.pack(f"<{len(one)}I", *one).ljust(512, b"\xff") for one in (chain, small_chain))
    sectors = (held + bytes(-len(held) % 512) for held in (small, listing))
    return b"".join([(header + bytes(4)).ljust(512, b"\xff"), *tables, *sectors])


def through_libreoffice(home, suffix, *paths):
    """The files as LibreOffice saves them in another format."""
    command = ["soffice", "--headless", "--convert-to", suffix, "--outdir", home / "saved", *paths]
    subprocess.run(command, env={"HOME": str(home), "PATH": os.environ["PATH"]}, check=True, capture_output=True)
    return [(home / "saved" / f"{path.stem}.{suffix.partition(':')[0]}").read_bytes() for path in paths]
