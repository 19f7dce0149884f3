import pytest


@pytest.fixture
def write_input(tmp_path):
    """Write text, bytes or pixels under `tmp_path`, and return the path."""
    from PIL import Image

    def write_content(name, content, **save_options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            image = content if isinstance(content, Image.Image) else Image.fromarray(content)
            image.save(path, **save_options)
        return path

    return write_content
