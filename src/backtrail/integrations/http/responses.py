"""Keep the response objects that tools return, or attach to the errors that they raise."""

from typing import Any

from backtrail.model.codecs import register_codec


def keep_httpx(httpx: Any) -> None:
    def encode(response: Any) -> Any:
        return _state(response, response._request, getattr(response, "_content", b""))

    def decode(state: Any) -> Any:
        request = httpx.Request(state["method"], state["url"])
        return httpx.Response(state["status"], headers=state["headers"], content=state["body"], request=request)

    register_codec(httpx.Response, encode, decode)
    register_codec(httpx.Request, lambda request: [request.method, str(request.url)], lambda at: httpx.Request(*at))


def keep_requests(requests: Any) -> None:
    def decode(state: Any) -> Any:
        response = requests.Response()
        response.status_code, response.url, response._content = state["status"], state["url"], state["body"]
        response.headers.update(state["headers"])
        response.encoding, response._content_consumed = requests.utils.get_encoding_from_headers(response.headers), True
        return response

    register_codec(requests.Response, lambda it: _state(it, it.request, it._content or b""), decode)


def _state(response: Any, request: Any, body: bytes) -> dict[str, Any]:
    unwanted = ("content-encoding", "content-length", "set-cookie")
    return {
        "method": getattr(request, "method", "GET"),
        "url": str(getattr(request, "url", "")),
        "status": response.status_code,
        "headers": {name: value for name, value in response.headers.items() if name.lower() not in unwanted},
        "body": body,
    }
