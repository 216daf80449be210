"""One recorder in a process of its own. For each line that it reads, it times one batch of calls."""

import os
import random
import sys
import time
from contextlib import ExitStack

from benchmarks.measure import text

chance = random.Random(0)


def small(count):
    return (lambda query, limit: "three hits"), [(f"order {number}", number) for number in range(count)]


def large(count):
    results = [text(chance, 1024) for _ in range(count)]
    return (lambda query, limit: results[limit]), [(text(chance, 4096), number) for number in range(count)]


def model_call(count):
    import httpx2

    client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], headers={"Authorization": "Bearer " + "k3y" * 9})

    def ask(query, limit):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": query}]
        return client.post("/chat/completions", json={"model": "gpt-4o-mini", "messages": messages}).json()

    return ask, [(text(chance, 1024), number) for number in range(count)]


def with_nothing(stack):
    return (lambda function: function), (lambda: None)


def with_backtrail(stack):
    import backtrail

    stack.enter_context(backtrail.record())
    return backtrail.tool, lambda: None


def with_reeltime(stack):
    import reeltime

    stack.enter_context(reeltime.session())
    return reeltime.tool, lambda: None


def with_opentelemetry(stack):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(os.environ["SERVICE_URL"] + "/v1/traces")))
    tracer = provider.get_tracer("benchmark")

    def decorate(function):
        def traced(query, limit):
            with tracer.start_as_current_span("search", attributes={"query": query, "limit": limit}) as span:
                span.set_attribute("result", result := function(query, limit))
                return result

        return traced

    return decorate, provider.force_flush


def main(recorder, workload, count, pause):
    with ExitStack() as stack:
        decorate, flush = globals()[f"with_{recorder}"](stack)
        while os.read(0, 1):
            function, calls = globals()[workload](count)
            function = function if workload == "model_call" else decorate(function)
            began = time.process_time()
            for query, limit in calls:
                function(query, limit)
                if pause:
                    time.sleep(pause)
            flush()
            os.write(1, b"%.12f\n" % ((time.process_time() - began) / count))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
