"""Real pictures, for the tests that send one."""

import io

import PIL.Image


def picture(kind="PNG", size=(4, 3), mode="RGB", colour="teal", **options):
    PIL.Image.new(mode, size, colour).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()
