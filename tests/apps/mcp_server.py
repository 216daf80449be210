import sys

from mcp.server import MCPServer

server = MCPServer("shop", log_level="ERROR")


@server.tool()
def stock(item: str) -> dict[str, int]:
    with open("tools.log", "a") as log:
        print("stock", file=log)
    if item != "nails":
        raise LookupError(item)
    return {"left": 13}


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
