from deskhand.gate.pack import Pack
from deskhand.packs.desktop import manifest
from deskhand.packs.desktop.desktop import running

pack = Pack.of(
    manifest,
    lifespan=running,
)
