"""Another Matrix client, matrix-nio with its own encryption, in a process of its own. It takes one order a line."""

import asyncio
import contextlib
import hashlib
import io
import json
import subprocess
import sys
import tempfile

import nio
import vodozemac
from nio.crypto import Sas, decrypt_attachment
from unpaddedbase64 import encode_base64

COMMAND = [sys.executable, "-P", __file__]


class Phone:
    def __init__(self, world, who, password):
        self._folder = tempfile.TemporaryDirectory(prefix="deskhand-phone-")
        command = [*COMMAND, world.server, world.ids[who], password, self._folder.name]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen(command, env={"HOME": self._folder.name}, **options)
        self.device_id = json.loads(self._process.stdout.readline())

    def begin(self, order, *arguments):
        print(json.dumps([order, *arguments]), file=self._process.stdin, flush=True)

    def answer(self):
        return json.loads(self._process.stdout.readline())

    def __call__(self, order, *arguments):
        self.begin(order, *arguments)
        return self.answer()

    def say(self, room, text, **more):
        return self("post", room, {"msgtype": "m.text", "body": text, **more})

    def texts(self, room):
        return [content.get("body") for content in self("read", room)]

    def close(self):
        with self._process, self._folder:
            self._process.kill()


class Orders:
    def __init__(self, client):
        self.client, self.to_device = client, []

    async def sync(self):
        client = self.client
        while True:
            synced = await client.sync(0, full_state=True)
            self.to_device += (await synced.transport_response.json()).get("to_device", {}).get("events", [])
            if client.should_upload_keys:
                await client.keys_upload()
            if client.should_query_keys:
                await client.keys_query()
            if not synced.to_device_events:
                return

    async def post(self, room, content):
        await self.sync()
        return (await self.client.room_send(room, "m.room.message", content, ignore_unverified_devices=True)).event_id

    async def attach(self, room, text):
        data = text.encode()
        uploaded, keys = await self.client.upload(io.BytesIO(data), encrypt=True, filesize=len(data))
        return await self.post(
            room, {"msgtype": "m.file", "body": "a.txt", "file": keys | {"url": uploaded.content_uri}}
        )

    async def fetch(self, file):
        data = (await self.client.download(file["url"])).body
        return decrypt_attachment(data, file["key"]["k"], file["hashes"]["sha256"], file["iv"]).decode()

    async def read(self, room):
        """The content of each encrypted event, oldest first. One that it cannot decrypt has no body."""
        page = await (await self.client.room_messages(room, limit=500)).transport_response.json()
        await self.sync()
        contents = []
        for event in reversed(page["chunk"]):
            if event["type"] == "m.room.encrypted" and event["content"]:
                contents.append({})
                with contextlib.suppress(nio.EncryptionError):
                    contents[-1] = self.client.decrypt_event(nio.Event.parse_event(event)).source["content"]
        return contents

    async def export(self, path, passphrase):
        await self.client.export_keys(path, passphrase, count=1000)

    async def log_out(self):
        await self.client.logout()

    async def verify(self):
        """The accepting side of the specification's emoji verification, which the library does not follow."""
        client, sas = self.client, vodozemac.Sas()

        async def take(kind):
            while not (found := [one for one in self.to_device if one["type"] == f"m.key.verification.{kind}"]):
                await asyncio.sleep(0.05)
                await self.sync()
            self.to_device.remove(found[0])
            return found[0]["content"]

        async def give(kind, **content):
            content["transaction_id"] = flow
            await client.to_device(nio.ToDeviceMessage(f"m.key.verification.{kind}", user, other, content))

        request, user, key = await take("request"), client.user_id, sas.public_key.to_base64()
        flow, other, client.olm.handle_key_verification = request["transaction_id"], request["from_device"], id
        await give("ready", from_device=client.device_id, methods=["m.sas.v1"])
        start = nio.Api.to_canonical_json(await take("start"))
        await give(
            "accept",
            commitment=encode_base64(hashlib.sha256((key + start).encode()).digest()),
            hash="sha256",
            key_agreement_protocol="curve25519-hkdf-sha256",
            message_authentication_code="hkdf-hmac-sha256.v2",
            short_authentication_string=["decimal", "emoji"],
        )
        theirs = (await take("key"))["key"]
        await give("key", key=key)
        shared = sas.diffie_hellman(vodozemac.Curve25519PublicKey.from_base64(theirs))
        info = f"MATRIX_KEY_VERIFICATION_SAS|{user}|{other}|{theirs}|{user}|{client.device_id}|{key}|{flow}"
        key_id, about = (
            f"ed25519:{client.device_id}",
            f"MATRIX_KEY_VERIFICATION_MAC{user}{client.device_id}{user}{other}{flow}",
        )
        own = shared.calculate_mac(client.olm.account.identity_keys["ed25519"], about + key_id)
        await give("mac", mac={key_id: own}, keys=shared.calculate_mac(key_id, about + "KEY_IDS"))
        proof, about = await take("mac"), f"MATRIX_KEY_VERIFICATION_MAC{user}{other}{user}{client.device_id}{flow}"
        client.olm.users_for_key_query.add(user)
        await client.keys_query()
        expected = shared.calculate_mac(client.device_store[user][other].ed25519, f"{about}ed25519:{other}")
        await give("done")
        emoji = [Sas.emoji[index][0] for index in shared.bytes(info).emoji_indices]
        return {"emoji": emoji, "trusted": proof["mac"] == {f"ed25519:{other}": expected}}


async def _serve(server, user, password, folder):
    orders = Orders(client := nio.AsyncClient(server, user, store_path=folder))
    await client.login(password, device_name="Phone")
    await orders.sync()
    answer = client.device_id
    while True:
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()
        order, *arguments = json.loads(sys.stdin.readline())
        answer = await getattr(orders, order)(*arguments)


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
