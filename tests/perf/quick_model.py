"""A loopback model that costs almost no CPU. It prints its port; `GET /` gives the request count.

The model `grader` answers after 200 ms, in the form that each tool expects. Others answer at once.
"""

import asyncio
import json
import re

served = 0


def answer(request):
    message = {"role": "assistant", "content": "ANSWER: 42\nGRADE: C"}
    if tools := request.get("tools"):
        criteria = tools[0]["function"]["parameters"]["properties"]["scores"]["properties"]
        score = {
            "value": 1,
            "reason": "It matches.",
            "evidence": [{"kind": "response", "quote": "ANSWER"}],
        }
        function = {
            "name": "submit_judgment",
            "arguments": json.dumps({"scores": dict.fromkeys(criteria, score)}),
        }
        message = {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        }
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


async def serve(reader, writer):
    global served
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            body = served
            if length := re.search(rb"(?i)content-length: (\d+)", head):
                request = json.loads(await reader.readexactly(int(length[1])))
                served, body = served + 1, answer(request)
                await asyncio.sleep(0.2 * (request["model"] == "grader"))
            data = json.dumps(body).encode()
            writer.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                % (len(data), data)
            )
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=256)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
