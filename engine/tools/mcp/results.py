"""A server's result as text and images for a model."""

import base64
import json
from contextlib import suppress

from engine.core.secrets import Secrets
from engine.models.messages import Json
from engine.tools.images import LARGEST, encoded, media_type
from engine.tools.tool import Output

TEXT_CHARACTERS = 2_000_000
IMAGE_CHARACTERS = LARGEST * 4 // 3  # in base64
MOST_IMAGES = 8


def output(result: Json, secrets: Secrets) -> Output:
    texts: list[str] = []
    images: list[Json] = []
    for block in result["content"]:
        item = block.get("resource", block)
        source = f"Resource {item['uri']}" if "uri" in item else block["type"].capitalize()
        if "text" in item:
            texts.append(f"{source}:\n{item['text']}" if "uri" in item else item["text"])
        elif block["type"] == "resource_link":
            texts.append(f"{source}: {item.get('description') or item['name']}")
        elif len(images) < MOST_IMAGES and (image := _image(item.get("data") or item.get("blob", ""))):
            images.append(image)
            texts.append(f"[{source}, attached]")
        else:
            texts.append(
                f"[{source} ({item.get('mime_type', 'binary')}), left out. A result may hold {MOST_IMAGES} "
                f"PNG, JPEG, GIF or WebP images of up to {IMAGE_CHARACTERS // 10**6} MB each.]"
            )
    if (structured := result.get("structured_content")) is not None and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    text = secrets.clean("\n".join(texts))  # before the cut, which could split a secret
    if len(text) > TEXT_CHARACTERS:
        text = f"{text[:TEXT_CHARACTERS]}\n[Cut at {TEXT_CHARACTERS:,} of {len(text):,} characters.]"
    return Output(text if text.strip() else "(no content)", ok=not result.get("is_error"), images=images)


def _image(data: str) -> Json | None:
    with suppress(ValueError):
        if len(data) <= IMAGE_CHARACTERS and media_type(content := base64.b64decode(data)):
            return encoded(content)
    return None


def _repeats(structured: object, texts: list[str]) -> bool:
    """Servers are told to send structured content as text too, and the SDK wraps plain values in `result`."""
    values = []
    for text in texts:
        try:
            values.append(json.loads(text))
        except (ValueError, RecursionError):
            values.append(text)
    forms = [*values, *texts, values, texts]
    return any(structured in (form, {"result": form}) for form in forms)
