"""A server on FastMCP, on stdio or on the transport that its argument names."""

import sys

from fastmcp import Context, FastMCP

server = FastMCP("shelf", instructions="Counts are in dozens.")


@server.tool
def add(a: int, b: int) -> int:
    return a + b


@server.tool
def titles() -> list[str]:
    return ["Emma", "Ulysses"]


@server.tool
def lend(title: str) -> str:
    raise ValueError(f"{title} is out")


@server.tool
async def visits(ctx: Context) -> int:
    count = (await ctx.get_state("visits") or 0) + 1
    await ctx.set_state("visits", count)
    return count


@server.tool
async def reader(ctx: Context) -> str:
    return (await ctx.elicit("Who reads?", response_type=str)).data


@server.resource("shelf://rules")
def rules() -> str:
    return "Quiet, please."


if len(sys.argv) == 1:
    server.run(show_banner=False)
else:
    server.run(transport=sys.argv[1], host="127.0.0.1", port=0, show_banner=False)
