from benchmarks.race.contenders import serve
from hermesctl import Client, delegate_task


def run(goals: list[str]) -> list[str]:
    results = delegate_task(tasks=[{"goal": goal} for goal in goals]).results
    return [str(result.summary if result.status == "completed" else result.error) for result in results]


try:
    serve(run)
finally:
    Client().shutdown()
