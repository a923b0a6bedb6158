import io
import random

import PIL.Image
import pytest
from pictures import picture

from tukang import Agent, Image, ModelError, ToolResult, UsageError, tool
from tukang.support import pictures
from tukang.testing import ScriptedModel, ScriptedServer, call

KINDS = ["PNG", "JPEG", "GIF", "WEBP"]


def opened(image):
    return PIL.Image.open(io.BytesIO(image.data))


@pytest.fixture(params=["with Pillow", "without"])
def scales(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(pictures, "find_spec", lambda name: None)
    return request.param != "without"


@pytest.mark.parametrize("kind", KINDS)
def test_a_tall_image_is_scaled_or_refused_and_a_damaged_one_refused(kind, scales):
    agent, whole = Agent(ScriptedModel("ok", "ok")), picture(kind, (45, 9000))
    for damaged in (whole[:14], whole[: len(whole) // 2]):
        with pytest.raises(UsageError, match="damaged"):
            agent.run_sync("See", images=[damaged])
    assert opened(agent.run_sync("See", images=[picture(kind)]).messages[0].images[0]).size == (4, 3)
    if scales:
        assert opened(agent.run_sync("See", images=[whole]).messages[0].images[0]).size == (10, 2000)
    else:
        with pytest.raises(UsageError, match=r"tukang\[images\]"):
            agent.run_sync("See", images=[whole])


def test_a_small_image_keeps_its_bytes_and_gets_its_true_type(scales):
    assert Image.admit(Image("image/png", picture("JPEG"))) == Image("image/jpeg", picture("JPEG"))


def test_noise_fits_a_photo_stays_upright_and_deep_grey_stays_grey():
    PIL.Image.frombytes("RGB", (2000, 2000), random.Random(1).randbytes(12_000_000)).save(
        noise := io.BytesIO(), "PNG", compress_level=0
    )
    assert len(Image.admit(noise.getvalue()).base64) <= 5_000_000
    (exif := PIL.Image.Exif())[274] = 6
    assert opened(Image.admit(picture("JPEG", (4000, 100), exif=exif))).size == (50, 2000)
    assert opened(Image.admit(picture("PNG", (2500, 5), "I;16", 0x8000))).getpixel((0, 0)) == (128,) * 3


def test_a_result_keeps_its_value_and_says_which_images_it_lost():
    @tool(risk="low")
    def look():
        """Looks."""
        return ToolResult("Seen", images=[Image("image/png", b"\x89PNG"), *[Image.load(picture())] * 120])

    agent = Agent(ScriptedModel(call("look"), "ok"), [look])
    (result,) = agent.run_sync("Go").messages[2].results
    assert len(result.images) == 99 and not result.is_error
    assert all(text in result.content for text in ("Seen", "Image 1 was left out", "100 of 121"))
    with pytest.raises(UsageError, match="at most 100"):
        agent.run_sync("See", images=[picture()] * 101)


@pytest.mark.parametrize("protocol", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_a_server_that_takes_few_images_does_not_end_the_conversation(protocol):
    def answer(request):
        if (count := sum(len(getattr(each, "images", ())) for each in request.messages)) > 2:
            raise ModelError("Too many images.", "bad_request")
        return str(count)

    shots = [picture(size=(n, n)) for n in range(1, 5)]
    with ScriptedServer(answer, repeat=True) as server:
        agent = Agent(server.model(protocol))
        first = agent.run_sync("See", images=shots[:2])
        assert agent.run_sync("And?", images=shots[2:3], after=first.id).output == "2"
        with pytest.raises(ModelError, match="Too many"):  # A prompt never loses its own.
            agent.run_sync("All", images=shots, run_id="all")
        assert agent.run_sync("Never mind", after="all").output == "2"
