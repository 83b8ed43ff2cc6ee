import base64
import subprocess

import pytest

from deskhand.base import minisign

# Made for this test by 0.1.0, which used a library. The key has signed nothing else.
OLD_KEY = (
    b"untrusted comment: minisign secret key\n"
    b"RWQAAEIyAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA/Hc5hs9JP18HX9Ja4cvb8vqCBKqI"
    b"duvbEVhBXcnDDZ0hrNdXfROTPEIVH9iTsz/vTgvIIiG4oc3jvvvwHs0HsRPaa7TNZMUCKwcBOrFZuZSKzq/T3MeYnhsv+LyijSWP"
    b"cCuUzoVDnNs="
)
OLD_PUBLIC = "RWT8dzmGz0k/X0IVH9iTsz/vTgvIIiG4oc3jvvvwHs0HsRPaa7TNZMUC"
OLD_SIGNATURE = (
    b"untrusted comment: signature from minisign secret key\n"
    b"RUT8dzmGz0k/X4qEiklrxIYkUmlEI3rUAb6rBttsl8XTywU1Y4/lGhnWeoZcTmzoh3VZ5aGQvQdGkltPvuArHFgo+TWQ1+wHpQA=\n"
    b"trusted comment: timestamp:1798730430\n"
    b"X/i4NcvLiPLFCoHXi8JoRCgi6dKSMdqlO3S1bEaOIA3EfPaYilO8qItjXCkfInSHT1N/EYuyZsIYaZot8DZ9DQ==\n"
)


def real(*words, typed=""):
    subprocess.run(["minisign", *map(str, words)], input=typed, text=True, check=True, capture_output=True)


def test_what_the_first_release_stored_and_signed_still_holds():
    assert minisign.SecretKey.parse(OLD_KEY, pytest.fail).public == OLD_PUBLIC
    for saved in (OLD_SIGNATURE, b"\xef\xbb\xbf" + OLD_SIGNATURE.replace(b"\n", b"\r\n")):
        minisign.verify(b"listed", saved, OLD_PUBLIC)


def test_no_change_to_the_data_the_signature_or_the_key_passes():
    def flipped(line):
        data = base64.b64decode(line)
        return [base64.b64encode(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]) for at in range(len(data))]

    lines = OLD_SIGNATURE.splitlines()
    forged = [OLD_SIGNATURE.replace(lines[at], line) for at in (1, 3) for line in flipped(lines[at])]
    forged += [OLD_SIGNATURE.replace(b"timestamp:", b"timestamp:1"), OLD_SIGNATURE * 2, b"\xff"]
    forged += [OLD_SIGNATURE[:length] for length in range(len(OLD_SIGNATURE) - 1)]
    cases = [(b"listed", signature, OLD_PUBLIC) for signature in forged] + [(b"listed!", OLD_SIGNATURE, OLD_PUBLIC)]
    cases += [(b"listed", OLD_SIGNATURE, key) for key in ("", "é", *map(bytes.decode, flipped(OLD_PUBLIC)))]
    for case in cases:
        with pytest.raises(ValueError):
            minisign.verify(*case)


@pytest.mark.needs("minisign")
@pytest.mark.parametrize("legacy", [[], ["-l"]])
def test_the_real_minisign_signs_with_a_key_that_was_made_here(home, legacy):
    (home / "key").write_bytes((key := minisign.SecretKey()).encoded())
    (home / "file").write_bytes(b"listed")
    real("-S", *legacy, "-s", home / "key", "-m", home / "file")
    minisign.verify(b"listed", (home / "file.minisig").read_bytes(), key.public)


@pytest.mark.slow
@pytest.mark.needs("minisign")
def test_a_key_that_the_real_minisign_encrypted_opens_with_its_password_alone(home):
    real("-G", "-s", home / "key", "-p", home / "key.pub", typed="año\naño\n")
    with pytest.raises(ValueError, match="password"):
        minisign.SecretKey.parse((home / "key").read_bytes(), lambda: "ano")
    key = minisign.SecretKey.parse((home / "key").read_bytes(), lambda: "año")
    (home / "file").write_bytes(b"listed")
    (home / "file.minisig").write_bytes(key.sign(b"listed"))
    real("-V", "-p", home / "key.pub", "-m", home / "file")
