from deskhand.gate.pack import Pack
from deskhand.packs.web import manifest

pack = Pack.of(manifest)
