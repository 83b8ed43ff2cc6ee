from deskhand.gate.pack import Pack
from deskhand.packs.documents import manifest
from deskhand.packs.documents.library import Library

pack = Pack.of(
    manifest,
    lifespan=lambda services: Library(services).running(),
)
