"""The options that say how to decide, and `piper decide`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from piper_automl.cli.input_options import trust_option
from piper_automl.cli.output import FILE, check_output, say
from piper_automl.errors import PiperError

if TYPE_CHECKING:
    from piper_automl.model.model import Model


def _as_costs(_: click.Context, __: click.Parameter, given: tuple[tuple[str, str, float], ...]) -> Any:
    costs = {(true, predicted): cost for true, predicted, cost in given}
    if len(costs) < len(set(given)):
        raise click.BadParameter("two costs are given for one pair of classes")
    return costs or None


cost_option = click.option(
    "--cost",
    "costs",
    type=(str, str, float),
    multiple=True,
    callback=_as_costs,
    metavar="TRUE PREDICTED COST",
    help="The cost of predicting the class PREDICTED for a row of the class TRUE. Any other mistake costs 1, and the "
    "class with the lowest expected cost is predicted. Repeat it for several mistakes.",
)
threshold_option = click.option(
    "--threshold",
    type=float,
    metavar="P",
    help="With two classes, predict the positive one if its probability is above P.",
)
_positive_option = click.option(
    "--positive",
    metavar="CLASS",
    help="The class that thresholds, rankings, reasons and selection rates refer to. The default is the fit's positive "
    "class.",
)


@dataclass(frozen=True)
class Rule:
    costs: dict[tuple[str, str], float] | None
    threshold: float | None
    positive: str | None

    def applied_to(self, model: "Model", positive_has_a_use: bool = False) -> "Model":
        """New costs take the place of a threshold. A new threshold keeps the costs, which still measure it."""
        from piper_automl.model.decision_rule import costs_from, with_users_rule

        if self.positive is not None and self.threshold is None and not positive_has_a_use:
            raise PiperError("--positive needs --threshold, or else --top, --reasons or evaluate's --by")
        if self.costs is None and self.threshold is None:
            return model
        positive = model.info.settings.parameters.get("positive_class") if self.positive is None else self.positive
        return with_users_rule(
            model, self.costs or costs_from(model.info.settings.parameters), self.threshold, positive
        )


def takes_a_rule(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that change how a saved model decides, which the command gets as one `rule`."""

    @wraps(command)
    def with_rule(costs: Any, threshold: float | None, positive: str | None, **given: Any) -> None:
        command(rule=Rule(costs, threshold, positive), **given)

    return cost_option(threshold_option(_positive_option(with_rule)))


@click.command(short_help="Give MODEL costs or a threshold, without fitting again.")
@click.argument("model", type=FILE)
@click.option("-o", "--output", type=FILE, required=True, help="Where to write the new model.")
@click.option("--reset", is_flag=True, help="First remove the model's present costs and threshold.")
@trust_option
@takes_a_rule
def decide(model: Path, output: Path, reset: bool, trust: tuple[str, ...], rule: Rule) -> None:
    """Save a copy of MODEL with other costs or another threshold. Its probabilities stay as they are."""
    from piper_automl.insights.report.verdict import decision_in_words
    from piper_automl.model.decision_rule import with_users_rule
    from piper_automl.model.file import read_model, write_model

    if not reset and rule.costs is None and rule.threshold is None:
        raise PiperError("Give --cost, --threshold or --reset")
    check_output(output, "model", model)
    fitted = read_model(model, trust)
    fitted = rule.applied_to(with_users_rule(fitted, None, None, None) if reset else fitted)
    write_model(fitted, output)
    say(f"Saved {output}. {decision_in_words(fitted.info) or 'It predicts the most likely class'}")
