"""A loopback server that speaks the OpenAI protocol, with known probabilities and faults on request."""

import json
import math
import re
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def likely_after(text):
    """Nine tenths of the probability, shared between two verdict words in a way that depends on the text."""
    share = 0.05 + zlib.crc32(text.encode()) % 50 / 100
    return {" good": share, " bad": 0.6 - share + 0.001, " a": 0.299}


class StandIn(ThreadingHTTPServer):
    """`gives` holds any of plain, chat, top-k, echo and continuing. `fault(number)` may spoil a POST.

    `quirk(body, reply)` may change a reply in place, or return a (status, error) to send instead.
    """

    daemon_threads = True

    def __init__(self, gives, key=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.gives, self.key, self.fault, self.text = set(gives.split()), key, lambda number: None, "Bad."
        self.requests, self.answered, self.headers_seen, self.lock = [], [], [], threading.Lock()
        self.busy = self.most_busy = 0
        self.quirk, self.listing_status = lambda body, reply: None, 200
        self.host = f"127.0.0.1:{self.server_port}"
        self.address = f"http://{self.host}/v1#toy"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def handle_error(self, *_):
        pass  # A client that timed out has closed its end.

    def completion(self, body, chat):
        prompt = body["messages"][-1]["content"] if chat else body["prompt"]
        begun = chat and body["messages"][-1]["role"] == "assistant"
        length = 10 + (0 if not begun else 1 if "continuing" in self.gives else 6)
        choice = {"message": {"content": self.text}} if chat else {"text": self.text}
        if body.get("echo") and "echo" in self.gives:
            tokens = re.findall(r"\n| ?\w+| ?[^\w\n]", prompt)
            values = [None, *(-len(token) / 4 for token in tokens[1:]), -9.0]
            choice, length = (
                {"text": prompt + "!", "logprobs": {"tokens": [*tokens, "!"], "token_logprobs": values}},
                len(tokens),
            )
        elif body.get("logprobs") and "top-k" in self.gives:
            listed = {token: math.log(p) for token, p in likely_after(prompt).items()}
            entries = [{"token": token, "logprob": value} for token, value in listed.items()]
            choice["logprobs"] = {"content": [{"top_logprobs": entries}]} if chat else {"top_logprobs": [listed]}
        return {
            "choices": [choice],
            "usage": {"prompt_tokens": length, "completion_tokens": 1, "total_tokens": length + 1},
        }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, content, **headers):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def allowed(self):
        self.server.headers_seen.append(str(self.headers))
        if self.server.key and self.headers.get("Authorization") != f"Bearer {self.server.key}":
            self.reply(401, {"error": {"message": f"Wrong key: {self.headers.get('Authorization')}"}})
            return False
        return True

    def do_GET(self):
        if self.allowed():
            self.reply(self.server.listing_status, {"data": [{"id": "toy"}]})

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.allowed():
            return None
        with server.lock:
            server.requests.append((time.monotonic(), body))
            fault = server.fault(len(server.requests))
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        time.sleep(0.5 if fault == "slow" else 0.002)
        with server.lock:
            server.busy -= 1
        chat = "chat" in self.path
        if ("chat" if chat else "plain") not in server.gives or body["model"] != "toy":
            return self.reply(404, {"error": {"message": "No such model or path."}})
        if (body.get("top_logprobs") or body.get("logprobs") or 0) > 20:
            return self.reply(400, {"error": {"message": "At most 20 log-probabilities."}})
        content = server.completion(body, chat)
        if refusal := server.quirk(body, content):
            return self.reply(refusal[0], {"error": refusal[1]})
        match fault:
            case "drop" | "slow":
                self.close_connection = True
            case "cut":
                self.reply(200, b'{"choices": [', **{"Content-Length": 99})
            case "empty":
                self.reply(200, b"")
            case "no choices":
                self.reply(200, {"choices": []})
            case "no logprobs":
                self.reply(200, {"choices": [content["choices"][0] | {"logprobs": None}]})
            case "nan":
                self.reply(200, {"choices": [{"logprobs": {"top_logprobs": [{" good": float("nan"), " bad": -1}]}}]})
            case "wait":
                self.reply(429, {"error": {"message": "Slow down."}}, Retry_After=1)
            case int():
                self.reply(fault, {"error": {"message": f"Failed for {self.headers.get('Authorization')}"}})
            case _:
                server.answered.append(json.dumps(body))
                self.reply(200, content)
        return None
