"""Whole simulations of agents behind HTTP and A2A, on loopback."""

import json
import threading
from pathlib import Path

import pytest
import uvicorn
import yaml
from a2a import types
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from starlette.applications import Starlette

from tests.agents.provider import serving
from tests.agents.test_remote import Shop, openai_reply, own_port


@pytest.fixture
def simulated(ciagent, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("SHOP_AUTH", "t0k3n-for-the-shop")

    def run(kind, url):
        """The same script twice, of which one expects the refund of another order."""
        api = {"endpoint": url, "headers": {"Authorization": "Bearer ${SHOP_AUTH}"}, "body": {}}
        config = {
            "agent_config": {"agent_name": "shop", "agent_type": kind, "api_config": api},
            "scenario_file_path": "scenarios.json",
            "num_conversations_per_scenario": 2,
        }
        scenarios = [
            {"scenario_id": str(order), "goal": "SECRET", "turns": ["refund", "7"]}
            | {"assertions": [{"expected": [call | {"arguments": {"order": order}}]}]}
            for call in [{"name": "refund", "arg_match_mode": "exact"}]
            for order in (7, 8)
        ]
        Path("config.yaml").write_text(yaml.safe_dump(config))
        Path("scenarios.json").write_text(json.dumps({"scenarios": scenarios}))
        done = ciagent("simulate-evaluate", "config.yaml", "--format", "json")
        assert "t0k3n" not in done.text + Path("simulation.json").read_text()
        return [[talk["status"] for talk in s["conversations"]] for s in done.json["scenarios"]]

    return run


def test_over_http(simulated):
    def respond(request):
        assert request.headers["Authorization"] == "Bearer t0k3n-for-the-shop"
        if len(request.body["messages"]) == 1:
            return 200, openai_reply("Which order?")
        call = {"id": "1", "function": {"name": "refund", "arguments": '{"order": 7}'}}
        return 200, openai_reply("Refunded", tool_calls=[call])

    with serving(respond) as server:
        assert simulated("chat_completions", server.url) == [["pass"] * 2, ["fail"] * 2]
    assert "SECRET" not in str(server.requests)


def test_over_a2a(simulated):
    with own_port() as (listener, port):
        url, shop = f"http://127.0.0.1:{port}", Shop()
        interface = types.AgentInterface(
            url=f"{url}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"
        )
        card = types.AgentCard(name="shop", supported_interfaces=[interface])
        handler = DefaultRequestHandler(shop, InMemoryTaskStore(), card)
        routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/rpc")
        server = uvicorn.Server(
            uvicorn.Config(Starlette(routes=routes), lifespan="off", log_config=None, ws="none")
        )
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            assert simulated("a2a", url) == [["pass"] * 2, ["fail"] * 2]
        finally:
            server.should_exit = True
            thread.join()
    assert list(shop.heard.values()) == [["refund", "7"]] * 4
