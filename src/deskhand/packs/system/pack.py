from deskhand.gate.pack import Pack
from deskhand.packs.system import manifest

pack = Pack.of(manifest)
