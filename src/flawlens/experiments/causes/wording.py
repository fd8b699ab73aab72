"""The verdicts and the limits in words."""

from flawlens.experiments.causes import erasure, verdicts
from flawlens.experiments.causes.erasure import Erasure
from flawlens.experiments.causes.inquiry import Inquiry, TriedFinding
from flawlens.experiments.causes.limits import Limit
from flawlens.experiments.causes.plans import Trait
from flawlens.experiments.causes.units import too_few
from flawlens.experiments.causes.verdicts import Cause, Effect, Proof
from flawlens.statistics.intervals import Rate, interval_text
from flawlens.words import count, listing, number, percent, rough, sentence

_ONE_WAY = 1.15  # a typical factor that is nearer to 1 went up for some defects and down for others

_REPAIRS = {
    Trait.CONTRAST: "giving them the contrast of found defects",
    Trait.SIZE: "giving them the size of found defects",
    Trait.COLOUR: "giving them the colour of found defects",
    Trait.POSITION: "moving them to where defects are found",
    Trait.NEIGHBOURS: "erasing their neighbours",
}
_SPOILINGS = {
    Trait.CONTRAST: "giving them the contrast of misses",
    Trait.SIZE: "giving them the size of misses",
    Trait.COLOUR: "giving them the colour of misses",
    Trait.POSITION: "moving them to where defects are missed",
    Trait.NEIGHBOURS: "putting a copy beside them",
}
_UP = {Trait.CONTRAST: "raising their contrast", Trait.SIZE: "enlarging them"}
_DOWN = {Trait.CONTRAST: "lowering their contrast", Trait.SIZE: "shrinking them"}


def headline(inquiry: Inquiry) -> str:
    if inquiry.erasure and inquiry.erasure.verdict is Proof.CONFIRMED:
        return f"{erased(inquiry.erasure, inquiry.subject.judge.whole_images)} {of_misses(inquiry)}"
    return of_misses(inquiry)


def of_misses(inquiry: Inquiry) -> str:
    """The answer to why defects are missed."""
    if not inquiry.defects:
        return "No defect is labelled with a box or a mask, so none could be edited. Give them with --truth."
    if all(defect.found for defect in inquiry.defects):
        return "No labelled defect is missed, so there is no cause to look for."
    if not inquiry.causes:
        return "None of the missed defects could be edited."
    confirmed = [cause for cause in inquiry.causes if cause.verdict is Proof.CONFIRMED]
    if not confirmed:
        return _without_cause(inquiry.causes)
    others = [cause for cause in inquiry.causes if cause not in confirmed and not cause.outdone_by]
    others.sort(key=lambda cause: list(Trait).index(cause.trait))
    names = sentence(listing(cause.trait for cause in confirmed))
    verb = "is a cause" if len(confirmed) == 1 else "are causes"
    clauses = [recovers(cause) for cause in [*confirmed, *others][:2]]
    clauses += [_together(cause.joint) for cause in confirmed if cause.joint and cause.needs_partner][:1]
    return f"{names} {verb} of the misses. {sentence('; '.join(clauses))}."


def _without_cause(causes: list[Cause]) -> str:
    refuted = [cause.trait for cause in causes if cause.verdict is Proof.REFUTED]
    still_open = [cause for cause in causes if cause.verdict is Proof.UNCLEAR]
    sentences = ["No cause of the misses is confirmed."]
    if refuted:
        sentences.append(f"Ruled out: {listing(refuted)}.")
    if still_open:
        best = still_open[0].repair.change
        control = f", against {best.old} in its control" if best.old else ""
        sentences.append(f"Still open: {listing(cause.trait for cause in still_open)}.")
        sentences.append(f"{sentence(recovers(still_open[0]))}{control}.")
    if needed := [cause.trait for cause in still_open if cause.spoils]:
        sentences.append(f"The model does depend on {listing(needed)}: found defects are lost when made like misses.")
    return " ".join(sentences)


def _done(trait: Trait, effect: Effect, otherwise: str) -> str:
    factor = effect.typical_amount
    if factor is None or trait not in _UP:
        return otherwise
    done = []
    if abs(factor) >= _ONE_WAY:
        done.append(f"{_UP[trait]} about {number(abs(factor), 2)} times")
    elif abs(factor) <= 1 / _ONE_WAY:
        done.append(f"{_DOWN[trait]} to about {percent(abs(factor))}")
    if factor < 0:
        done.append("swapping dark and bright")
    return listing(done) or otherwise


def recovers(cause: Cause) -> str:
    change = cause.repair.change
    done = _done(cause.trait, cause.repair, _REPAIRS[cause.trait])
    scope = f" under finding {cause.finding}" if cause.finding else ""
    return f"{done} recovers {change.new or 'none'} of {count(change.rows, 'miss', 'misses')}{scope}"


def _together(joint: Effect) -> str:
    change = joint.change
    return f"repairing contrast and size together recovers {change.new} of {count(change.rows, 'miss', 'misses')}"


def evidence(cause: Cause) -> str:
    """Both ways, each with its control."""
    sentences = [f"{sentence(recovers(cause))} (control or sham: {cause.repair.change.old})."]
    if cause.joint and cause.needs_partner:
        sentences.append(f"{sentence(_together(cause.joint))}.")
    if cause.spoiling:
        change = cause.spoiling.change
        done = _done(cause.trait, cause.spoiling, _SPOILINGS[cause.trait])
        lost = f"{change.new or 'none'} (control: {change.old})"
        sentences.append(f"Of {count(change.rows, 'found defect')}, {done} loses {lost}.")
    if cause.outdone_by:
        sentences.append(f"But {cause.outdone_by} flips the same defects and more, so this may be its side effect.")
    return " ".join(sentences)


def of_finding(tried: TriedFinding) -> str:
    if not tried.of_misses:
        return f"Not tried: the edits test why defects are missed, and this is about {tried.finding.terms.failures}."
    if not tried.causes:
        return "Not tried: none of its misses was edited."
    others = [cause for cause in tried.causes if cause.verdict is Proof.CONFIRMED and cause not in tried.named]
    sentences = [f"{sentence('; '.join(map(recovers, tried.named)))}."] if tried.named else []
    if not tried.named:
        sentences.append("No edit changes what it names.")
    if others:
        names = listing(cause.trait for cause in others)
        sentences.append(f"Its misses do respond to {names}: {'; '.join(map(recovers, others))}.")
    elif tried.unedited and tried.named and tried.verdict is Proof.UNCLEAR:
        sentences.append("No edit tests all that it names.")
    return " ".join(sentences)


def caveat(inquiry: Inquiry) -> str:
    groups = list({row.key: row.group for row in inquiry.responses if row.missed}.values())
    if not too_few(groups) or len(set(groups)) == len(groups):
        return ""
    return (
        f"The misses come from only {count(len(set(groups)), 'group')}, so those of one group were counted as "
        "independent. The verdicts hold for these groups, and other ones may differ."
    )


def method() -> str:
    return (
        "Each defect was edited twice in one characteristic: made like the defects that are found, and like those that "
        "are missed. Each edit is the other's control, and a repair was also made on clean surface, as a sham. "
        "A defect with no room for an edit is left out of its count. "
        f"A cause is confirmed if an edit clearly flips outcomes, allowing for all that was tried, and flips "
        f"{percent(verdicts.MATTERS)} or more (the dashed line). It is refuted if the repair's interval rules that out."
    )


def erased(result: Erasure, whole_images: bool) -> str:
    found = result.found
    things = "bad images are still rejected" if whole_images else "found defects are still found"
    facts = f"With the defects erased, {_share(found.erased)} {things}"
    if found.sham.rows:
        facts += f", against {_share(found.sham)} {'good images' if whole_images else 'clean places'} treated alike"
    if result.suspect and result.suspect.verdict is result.verdict is not found.verdict:
        suspect = result.suspect
        facts += (
            f"; but {_share(suspect.erased)} score well above the median good image, against {_share(suspect.sham)}"
        )
    opening = {
        Proof.CONFIRMED: "The model uses something other than the labelled defects.",
        Proof.REFUTED: "The model needs the defects themselves.",
        Proof.UNCLEAR: "Whether the model uses something other than the defects is unclear.",
    }
    return f"{opening[result.verdict]} {facts}."


def erasure_method() -> str:
    return (
        "Each defect, with a margin, was covered with like surface from nearby. A model that fires all the same sees "
        "a shortcut, such as a mark or the lighting, or else traces of the defect that lie beyond its label: "
        f"the pictures show which. That is confirmed if it clearly holds for {percent(erasure.MATTERS)} more than the "
        "sham."
    )


def rate_text(share: Rate) -> str:
    return f"{_share(share)}, 95% interval {interval_text(share)}"


def _share(share: Rate) -> str:
    return f"{share.events:,} of {share.rows:,}"


def limit(least: Limit) -> str:
    scale = least.scale
    name = "Faintest" if scale.trait is Trait.CONTRAST else "Smallest"
    text = f"{name} defect that is found 90% of the time: {scale.measure} of {rough(least.value or 0)} {scale.unit}"
    if least.bound:
        return f"{text}, or {rough(least.bound)} with 95% confidence."
    groups = len({edge.defect.group for edge in least.edges})
    return f"{text}. {count(len(least.edges), 'defect')} from {count(groups, 'group')} are too few for a bound."


def limit_by_class(least: Limit) -> str:
    values = [f"{label} {rough(value)}" for label, value in least.by_class.items()]
    return f"By class, in {least.scale.unit}: {listing(values, 12)}." if values else ""
