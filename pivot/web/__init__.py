"""HTTP: health, metrics, the JSON API and the console. Importing it loads FastAPI and uvicorn."""

from pivot.web.server import WebServer

__all__ = ["WebServer"]
