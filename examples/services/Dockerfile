FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /backtrail/
COPY src /backtrail/src
RUN pip install --no-cache-dir /backtrail starlette uvicorn
WORKDIR /shop
COPY examples/services/*.py .
