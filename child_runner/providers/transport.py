"""One kept-alive HTTP connection."""

from collections.abc import Iterator, Mapping

import httpcore2
import msgspec

from child_runner.providers.network import proxy_for, tls_context
from child_runner.providers.seam import ProviderError


class Response(msgspec.Struct):
    status: int
    headers: dict[str, str]
    body: Iterator[bytes]


class Connection:
    def __init__(self, url: str, network: Mapping[str, str]) -> None:
        proxy = proxy_for(url, network)
        self._url = httpcore2.URL(url)
        self._pool = httpcore2.ConnectionPool(tls_context(network), httpcore2.Proxy(proxy) if proxy else None)
        self._host = url.split("/")[2]

    def post(self, headers: Mapping[str, str], body: bytes) -> Response:
        all_headers = {"host": self._host, **headers, "content-length": str(len(body))}
        request = httpcore2.Request(
            "POST",
            self._url,
            headers=list(all_headers.items()),
            content=body,
            extensions={"timeout": {"connect": 15}},
        )
        try:
            r = self._pool.handle_request(request)
            data = r.read()
            r.close()
        except (httpcore2.NetworkError, httpcore2.ProtocolError) as error:
            raise ProviderError("transient", str(error)) from error
        return Response(r.status, {k.decode().lower(): v.decode() for k, v in r.headers}, iter([data]))

    def close(self) -> None:
        self._pool.close()
