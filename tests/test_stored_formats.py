"""Files as releases wrote them. Other formats are opened in the tests of their readers."""

from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.registry import MODELS

from hit_mmaction import HITInferencer
from hit_mmaction.datasets.formats.results_csv import read_results
from hit_mmaction.files import shipped_configs
from hit_mmaction.models.backbones.k700 import K700SlowFast
from hit_mmaction.models.backbones.weights import load_backbone
from hit_mmaction.perception.actors.head import stored_head

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_checkpoint_scores_as_the_graphs_that_were_exported_from_it(
    demo_data, monkeypatch, version
):
    # As on a CPU without bfloat16, which the two runtimes round differently.
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", bool)

    def scores(model):
        inferencer = HITInferencer(STORED / model, entities=demo_data, device="cpu")
        assert len(inferencer.model.thresholds) == len(inferencer.model.classes) == 10
        persons = [
            p for frame in inferencer(demo_data / "videos/test_000.mp4") for p in frame.persons
        ]
        return np.array([[p.actions[name] for name in inferencer.model.classes] for p in persons])

    ours = scores(f"model_v{version}.pth")
    assert np.ptp(ours) > 0.01
    np.testing.assert_allclose(ours, scores(f"export_v{version}"), atol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_actor_head(version):
    """Each tensor repeats one number, its place in the file, which keeps the file small."""
    head = stored_head(STORED / f"actors_v{version}.pth")
    assert (head.networks[0].motion is None) == (version == 1)
    state = head.state_dict()
    assert [weights.unique().item() for weights in state.values()] == [*range(len(state))]
    assert (head.card.source.short_side, head.card.calibration.box_share) == (384, 0.75)


def test_version_1_results():
    found = read_results(STORED / "results_v1.csv")
    assert (found.video_names, found.action_names[found.action[2]]) == (
        ("test_000",),
        "holds the yellow ball",
    )
    np.testing.assert_allclose(found.xyxy[0], [188.8, 52, 242.8, 162])
    np.testing.assert_allclose(found.score, [0.0815904662, 0.0747274458, 0.110484265])


def test_version_2_results():
    found = read_results(STORED / "results_v2.csv.gz")
    assert (found.action_names, found.action.tolist()) == (("Wave", "sit down"), [0, 1, 1])
    assert (found.frame.tolist(), found.time[2], found.xyxy[2, 0]) == ([0, 0, 1], 0.067, 189)
    np.testing.assert_allclose(found.score, [0.081590466, 0.5, 0.25])


def test_version_1_converted_weights():
    """Each tensor repeats one number, its place in the file, which keeps the file small."""
    network = MODELS.build(
        Config.fromfile(shipped_configs() / "_base_/slowfast_k700_r50.py").model.backbone
    )
    assert isinstance(network, K700SlowFast)
    load_backbone(network, str(STORED / "converted_v1.pth"))
    state = network.state_dict()
    assert [weights.unique().item() for weights in state.values()] == [*range(len(state))]


@pytest.mark.parametrize("name", ["phrase_classifier_v3.pth", "phrase_classifier_v3_choice.pth"])
def test_a_version_3_classifier_made_from_words_and_examples(name):
    """Its scores also rest on constants in the code, which stored models rely on."""
    stored = torch.load(STORED / name)
    classifier = MODELS.build(stored["config"]).eval()
    classifier.name_classes(stored["classes"])
    classifier.load_state_dict(stored["weights"])
    scores = classifier.probabilities(classifier(stored["persons"]))
    assert stored["scores"].logit().std(0).min() > 1
    torch.testing.assert_close(scores.logit(1e-3), stored["scores"].logit(1e-3), atol=0.01, rtol=0)
