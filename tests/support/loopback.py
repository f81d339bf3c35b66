"""A fixture's body: a UDP socket on a free port of this machine."""

import socket


def udp_receiver():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(60)
        yield receiver
