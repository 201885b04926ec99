from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from benchmarks.race.contenders import INSTRUCTIONS, KEY, MODEL, base_url, serve_async
from benchmarks.race.contenders.shell_tool import terminal

set_tracing_disabled(True)
model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=base_url(), api_key=KEY))
agent = Agent(name="worker", instructions=INSTRUCTIONS, model=model, tools=[function_tool(terminal)])


async def run(goal: str) -> str:
    return str((await Runner.run(agent, goal, max_turns=50)).final_output)


serve_async(run)
