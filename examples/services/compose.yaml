# The services share one store, which is how a request through all of them becomes one run.
x-service: &service
  build:
    context: ../..
    dockerfile: examples/services/Dockerfile
  environment:
    BACKTRAIL_DIR: /runs
    MODEL_URL: http://model:8000
    STOCK_URL: http://stock:8000
    PRICING_URL: http://pricing:8000
  volumes:
    - runs:/runs

services:
  model:
    <<: *service
    command: uvicorn model:app --host 0.0.0.0
  stock:
    <<: *service
    command: uvicorn shop:stock --host 0.0.0.0
  pricing:
    <<: *service
    command: uvicorn shop:pricing --host 0.0.0.0
  orchestrator:
    <<: *service
    command: uvicorn shop:orchestrator --host 0.0.0.0
    depends_on: [model, stock, pricing]
    ports:
      - 127.0.0.1:8000:8000

volumes:
  runs:
