from deskhand.gate.pack import Pack
from deskhand.packs.shell import manifest
from deskhand.packs.shell.shell import running

pack = Pack.of(
    manifest,
    lifespan=running,
)
