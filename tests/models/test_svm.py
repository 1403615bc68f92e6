import numpy as np
import pytest
from sklearn.svm import SVC

from countclass.models import SVM, BaggedSVM
from learner_examples import everything, final_decider, make_examples


def duels(decider, values):
    """Decision values in scikit-learn's order and sign."""
    margins = decider.margins(values, everything(values))
    return margins[:, 1, 0] if margins.shape[1] == 2 else margins[:, *np.triu_indices(margins.shape[1], 1)]


def machine(examples, gamma, rows=slice(None)):
    learner = SVC(C=4, gamma=gamma, class_weight="balanced", decision_function_shape="ovo", tol=1e-6)
    return learner.fit(examples.values[rows], examples.labels[rows])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_predicts_as_scikit_learn(n_classes):
    examples, new = make_examples(SVM(), n_classes)
    decider = final_decider(SVM(), examples, cost=4, gamma=1)
    learner = machine(examples, "scale")
    np.testing.assert_allclose(duels(decider, new), learner.decision_function(new), atol=3e-3)
    scores = decider.scores(new, everything(new))
    clear = scores.max(axis=1) > 3e-3
    assert clear.mean() > 0.9
    np.testing.assert_array_equal(scores.argmax(axis=1)[clear], learner.predict(new)[clear])
    assert decider.holds_samples


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_bag_is_the_mean_of_its_machines(n_classes):
    bag = BaggedSVM(n_estimators=7)
    examples, new = make_examples(bag, n_classes)
    decider = final_decider(bag, examples, cost=4, gamma=1)
    samples = [np.repeat(np.arange(len(draws)), draws.astype(int)) for draws in bag._draws(examples.labels, final=True)]
    assert len({rows.tobytes() for rows in samples}) == 7
    expected = np.mean([machine(examples, decider.gamma, rows).decision_function(new) for rows in samples], axis=0)
    np.testing.assert_allclose(duels(decider, new), expected, atol=3e-3)


def test_a_missing_genes_terms_are_left_out():
    examples, new = make_examples(SVM(), 2)
    decider, present = final_decider(SVM(), examples, cost=4, gamma=1), np.arange(25) >= 5
    distance = ((new[:, None] - decider.vectors)[:, :, present] ** 2).sum(axis=2) * 25 / 20
    expected = np.exp(-decider.gamma * distance) @ (decider.dual[:, 1] - decider.dual[:, 0]) + decider.intercept[0, 1]
    np.testing.assert_allclose(decider.scores(new * present, present)[:, 0], expected)


def test_contributions_add_up_to_the_margin_less_that_of_the_average_sample():
    examples, new = make_examples(SVM(), 3)
    decider, present = final_decider(SVM(), examples, cost=4, gamma=1), everything(new)
    start = decider.margins(0 * new[:1], present)[0][np.arange(3), decider.margins(new, present).argmin(axis=2)]
    np.testing.assert_allclose(decider.contributions(new, present).sum(axis=1), decider.scores(new, present) - start)
