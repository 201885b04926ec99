from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.race.contenders import INSTRUCTIONS, KEY, MODEL, base_url, serve_async
from benchmarks.race.contenders.shell_tool import terminal

model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=base_url(), api_key=KEY))
agent = Agent(model, instructions=INSTRUCTIONS, tools=[terminal])


async def run(goal: str) -> str:
    return str((await agent.run(goal)).output)


serve_async(run)
