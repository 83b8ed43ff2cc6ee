from deskhand.gate.pack import Pack
from deskhand.packs.shell import manifest
from deskhand.packs.shell.shell import Shell, running

pack = Pack.of(
    manifest,
    lifespan=running,
    at_work=lambda services: services.get(Shell).at_work(),
)
