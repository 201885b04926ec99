from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend
from langchain_openai import ChatOpenAI

from benchmarks.race.contenders import INSTRUCTIONS, KEY, MODEL, base_url, serve_async

agent = create_deep_agent(
    ChatOpenAI(model=MODEL, base_url=base_url(), api_key=KEY, use_responses_api=False),
    system_prompt=INSTRUCTIONS,
    backend=LocalShellBackend(".", inherit_env=True),
)


async def run(goal: str) -> str:
    state = await agent.ainvoke({"messages": [{"role": "user", "content": goal}]})
    return str(state["messages"][-1].content)


serve_async(run)
