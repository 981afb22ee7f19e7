"""LaTeX for the characters that pdfLaTeX does not know, with no package beyond amsmath."""

import re
import unicodedata


def _pairs(text: str) -> dict[str, str]:
    return {word[0]: word[1:] for word in text.split()}


GREEK = {
    unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.upper().replace('MB', 'M')}"
    ): name
    for name in re.findall(
        r"\w+",
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
        "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
    )
}
_LIKE_LATIN = _pairs("ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX")
_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0308": "ddot"}
_MATH = (
    {letter: rf"\{name}" for letter, name in GREEK.items()}
    | {letter: rf"\mathrm{{{latin}}}" for letter, latin in _LIKE_LATIN.items()}
    | _pairs(r"οo ς\varsigma ϑ\vartheta ϕ\phi ϵ\epsilon ϖ\varpi ϱ\varrho ∆\Delta ℓ\ell")
    | _pairs(r"≥\geq ≤\leq ⩾\geq ⩽\leq ≧\geq ≦\leq ≠\neq ≈\approx ≡\equiv ∼\sim ≃\simeq ≪\ll ≫\gg ∝\propto")
    | _pairs(r"−- ∓\mp ∗\ast ⋅\cdot ∙\bullet √\surd ∞\infty ∑\Sigma ∏\Pi ∫\int ∂\partial ∇\nabla ′{}' ″{}''")
    | _pairs(r"∈\in ∉\notin ⊂\subset ⊆\subseteq ∩\cap ∪\cup ∅\emptyset ∧\wedge ∨\vee ∀\forall ∃\exists ⊥\perp")
    | _pairs(r"↔\leftrightarrow ⇒\Rightarrow ⇐\Leftarrow ⇔\Leftrightarrow ★\star ☆\star ✓\surd ✔\surd ✗\times")
)
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
_MARKUP = (
    {char: rf"\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*-'"}  # or they would be read as options of a line break, or as ligatures
    | _pairs(r"\\textbackslash{} ~\textasciitilde{} ^\textasciicircum{} `\textasciigrave{}")
    | _pairs(r"<\textless{} >\textgreater{} |\textbar{} ⁄/")
)


def latex_character(char: str) -> str:
    """One character as LaTeX's text. One that has no command stays as it is."""
    if char in _MARKUP:
        return _MARKUP[char]
    if char <= "\xff":
        return char
    base, *accents = list(unicodedata.normalize("NFD", char))
    if char in _MATH:
        return rf"\ensuremath{{{_MATH[char]}}}"
    if base in _MATH and all(accent in _ACCENTS for accent in accents):
        formula = _MATH[base]
        for accent in accents:
            formula = rf"\{_ACCENTS[accent]}{{{formula}}}"
        return rf"\ensuremath{{{formula}}}"
    if (kind := unicodedata.decomposition(char).partition(" ")[0]).startswith("<"):  # a form of other characters
        plain = "".join(map(latex_character, unicodedata.normalize("NFKC", char)))
        if kind == "<fraction>":  # or 1⅓ would read as 11/3
            return r"\textsuperscript{{{}}}/\textsubscript{{{}}}".format(*plain.split("/"))
        return f"{_SCRIPTS[kind]}{{{plain}}}" if kind in _SCRIPTS else plain
    return char


def stand_ins(text: str) -> list[str]:
    """Lines for a preamble, by which pdfLaTeX prints the code of each character that it lacks instead of stopping."""
    return [
        rf"\ifPDFTeX\ifcsname u8:\detokenize{{{char}}}\endcsname\else"
        rf"\DeclareUnicodeCharacter{{{ord(char):04X}}}{{\mbox{{[U+{ord(char):04X}]}}}}\fi\fi"
        for char in sorted(set(text))
        if not char.isascii()
    ]
