import pytest

import hetersim
from hetersim.errors import InputError


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "mine.csv"
        path.write_text(text, newline="")
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "accuracy\n0.9\n0.7\n0.8\n",
        "client,acc\na,90\nb,70\nc,80\n",
        "Client ID,Accuracy (%)\na,90\nb,70\nc,80\n",
        "client,accuracy\na,90%\nb,70.0 %\nc,80%\n",
        "\ufeffMy results;\r\n\r\nCLIENT;Test Accuracy\r\na;0,9\r\nb;0,7\r\nc;0,8\r\nd;NA\r\n",
        "client;accuracy\na;90,0 %\nb;70,0 %\nc;80,0 %\n",
        "round,client,accuracy\n2,a,0.9\n2,b,0.7\n1,a,0.1\n1,b,0.1\n2,c,0.8\n",
        "split,client,accuracy\ntrain,a,1\ntest,a,0.9\nTest,b,0.7\ntest,c,0.8\n",
    ],
)
def test_files_as_people_save_them_give_one_result(saved, text):
    assert hetersim.fairness(saved(text)) == pytest.approx(hetersim.fairness([0.9, 0.7, 0.8]))


def test_a_percent_heading_is_believed_for_small_values(saved):
    assert hetersim.fairness(saved("accuracy %\n0.5\n0.7\n"))["accuracy"] == pytest.approx(0.006)


def test_guesses_and_omissions_are_noted(saved):
    notes = hetersim.read_accuracies(saved("model,accuracy\na,90\nb,\nc,80\n")).notes
    assert notes == (
        "mine.csv: accuracies pass 1, so they are read as percentages.",
        "mine.csv: left out 1 row with no accuracy.",
        "mine.csv: ignored 1 column: 'model'.",
    )


def test_variants_seeds_classes_and_samples(saved):
    path = saved(
        "method,seed,client,class,samples,accuracy\n"
        "old,1,007,slow,1,0.2\nold,1,7,fast,9,0.6\nnew,1,007,slow,1,0.5\nnew,1,7,fast,9,0.7\n"
        "old,2,007,slow,1,0.4\nold,2,7,fast,9,0.6\nnew,2,007,slow,1,0.7\nnew,2,7,fast,9,0.7\n"
    )
    results = hetersim.read_accuracies(path)
    gain = results.compare("new").set_index("metric")["diff"]
    assert gain[["accuracy", "weighted_accuracy", "accuracy/slow"]].tolist() == pytest.approx(
        [0.2, 0.12, 0.3]
    )
    assert set(results.clients["device"]) == {"007", "7"}
    with pytest.raises(InputError, match="2 variants × 2 seeds"):
        hetersim.fairness(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("client,acuracy\na,0.5\n", "no column 'accuracy'. Did you mean 'acuracy'"),
        ("accuracy\n0.5\n0.6\n7\n", "line 4.*most rows are shares"),
        ("method,accuracy\na,50\na,60\nb,0.7\n", "line 4.*never passes 1"),
        ("accuracy\n50%\n0.6\n", "line 3.*no % sign"),
        ("accuracy\n0.5\n-0.1\n", "line 3.*no accuracy"),
        ("accuracy\n50\n101\n", "line 3.*no accuracy"),
        ("client,accuracy\na,0.5\nb,high\n", "line 3.*'high'"),
        ("client,accuracy\na,0.5\na,0.6\n", "line 3.*twice"),
        ("client,accuracy\na,NA\n", "no test row has a number"),
        ("method,accuracy\nFedAvg,0.5\nFEDAVG.,0.6\n", "line 3.*nearly 'FedAvg'"),
        ("seed,accuracy\n1.5,0.5\n", "line 2.*whole number"),
        ("split,accuracy\ntrain,0.5\nval,0.4\n", "none is 'test'"),
    ],
)
def test_doubtful_files_are_refused(saved, text, message):
    with pytest.raises(InputError, match=f"mine.csv.*{message}"):
        hetersim.fairness(saved(text))
