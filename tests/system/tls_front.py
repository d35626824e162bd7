"""tls_front.py PORT PLAIN_PORT: TLS with cert.pem and key.pem, before a server on loopback."""

import asyncio
import contextlib
import ssl
import sys


async def copy(source, sink):
    with contextlib.suppress(OSError), contextlib.closing(sink):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()


async def main(port, plain_port):
    async def relay(requests, to_client):
        replies, to_server = await asyncio.open_connection("127.0.0.1", plain_port)
        await asyncio.gather(copy(requests, to_server), copy(replies, to_client))

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    server = await asyncio.start_server(relay, "127.0.0.1", port, ssl=tls)
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
