"""Whatever a label file holds, the outcome is a sound data set or an ``InputError``."""

import io
import re
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hit_mmaction.errors import InputError
from hit_mmaction.labels.checks import check_labels

TASK = """<id>1</id><name>yard</name><size>9</size><start_frame>2</start_frame>
<frame_filter>step=2</frame_filter><original_size><width>64</width><height>48</height>
</original_size>"""
LABELS = """<labels><label><name>person</name><attributes><attribute><name>do</name>
<input_type>select</input_type><values>sit</values></attribute></attributes></label></labels>"""
TRACKS = """<track id="0" label="person" task_id="1">
<box frame="2" outside="0" xtl="1" ytl="2" xbr="30" ybr="40"><attribute name="do">sit</attribute>
</box><box frame="8" outside="1" xtl="1" ytl="2" xbr="30" ybr="40" rotation="0"/></track>"""
SAMPLES = {
    "task.xml": f"<annotations><meta><task>{TASK}{LABELS}</task></meta>{TRACKS}</annotations>",
    "project.xml": f"<annotations><meta><project><tasks><task>{TASK}</task></tasks>{LABELS}"
    f"</project></meta>{TRACKS}</annotations>",
    "via.json": """{"attribute":{"1":{"aname":"do","type":2,"options":{"0":"sit"}}},
        "file":{"1":{"fname":"yard.mp4"},"2":{"fname":"hall_10.jpg"}},
        "view":{"1":{"fid_list":[1]},"2":{"fid_list":[2]}},
        "metadata":{"a":{"vid":1,"z":[1],"xy":[2,1,2,9,9],"av":{"1":"0"}},"b":{"vid":2}}}""",
    "frames.csv": "video,frame,x,y,w,h,action,track\nyard,1,1,2,30,40,sit,0\nhall,2,,,,,,\n",
    "times.csv": "video;time;x1;y1;x2;y2;action\nyard;0:01;0;0;1;1;sit\nhall;2;0;0;1;1;sit\n",
    "ava.csv": "yard,902,0,0,1,1,1,0\nhall,903,0,0,1,1,1,1\nhall,904\n",
}
MAP = {"map.pbtxt": 'item { name: "sit" id: 1 }'}
ODD = ["-1", "0.5", "50", "1e9", "1e400", "nan", "null", "[]", "{}", "..", "yard", *'01",;:<&/²٣']
PIECES = st.sampled_from(["", "\n", "\0", "9" * 9, "9" * 30, "9" * 5000, *ODD]) | st.text(
    max_size=3
)


def assert_sound_or_refused(run_import, files):
    with suppress(InputError):
        assert not check_labels(run_import(files | MAP).stored.labels)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_are_sound(run_import, name):
    assert run_import({name: SAMPLES[name]} | MAP).rows


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_edited_files(run_import, name, data):
    tokens = re.findall(r"\w+|\W", SAMPLES[name])
    numbers = [index for index, token in enumerate(tokens) if token.isdigit()]
    spots = st.sampled_from(numbers) | st.integers(0, len(tokens) - 1)
    for index, piece in data.draw(st.lists(st.tuples(spots, PIECES), min_size=1, max_size=3)):
        tokens[index] = piece
    assert_sound_or_refused(run_import, {name: "".join(tokens)})


@given(data=st.data())
def test_damaged_zips(run_import, data):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations.xml", SAMPLES["task.xml"])
    content = bytearray(stream.getvalue())
    content[data.draw(st.integers(-90, 90))] = data.draw(st.integers(0, 255))
    assert_sound_or_refused(run_import, {"a.zip": content})


@given(name=st.sampled_from(["a.xml", "a.zip", "a.json", "a.csv"]), content=st.binary())
def test_any_bytes(run_import, name, content):
    assert_sound_or_refused(run_import, {name: content})
