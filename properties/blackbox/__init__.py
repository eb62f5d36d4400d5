"""Checks that only call the code and look at what comes back. None of them can say "holds".

The first third of an audit's calls chooses up to seven events: the most promising, and the commonest that
only one input gave. The other two thirds count them, with Clopper-Pearson limits p and q that share the
error. The bound is log((p - δ) / q). For zCDP it is the Rényi divergence between coins of bias p and q, over
its order; one event shows only a part of such a loss, about half for Gaussian noise. With a claim or a time
limit there are also earlier, smaller rounds, which share a quarter of the error. An event is counted only on
calls made after it was chosen.

These events are tried:

- For discrete values, types, lengths, keys and exceptions: lists of values, ranked by likelihood ratio.
- For numbers: tails, intervals and their outsides, values that repeat, fractional parts, remainders,
  and the place within a grid: one that the values seem to lie on, or of 10⁻⁶, 10⁻⁹ or 2⁻²⁰.
- For vectors: the same on the most suspect entries, after a look at all; differences, quotients, sums,
  extremes and fitted likelihood ratios of normal and Laplace noise; values that occur anywhere.
- For tables: rows that occur anywhere, also with one of up to six columns left out; sums along
  each axis and steps between neighbours, with NaN left out.
- For mixed outputs: the same within each common discrete pattern.
- For outputs of many shapes: each number by its name and by its place from either end; the count, sum and
  extremes of each list.
- For text and bytes: each number in it, also by the word before it; words; runs of three characters; each
  character by its place from either end; packed floats.
- For large integers: their digits, in bases 10 and 16.

Time grows in proportion to `samples`, and memory is bounded. Events are chosen on the first two million
values, or on the first 7,000 outputs of each input if those hold more, up to 16 million values. Text is
looked through in fewer outputs. In `verify`, with more than 48 inputs and no `samples`, each input gets 333
calls, and those of the most suspect pairs get 4,000 more.

With a claim and no `samples`, half of the error is kept for further rounds on the most suspect pair. They run
while the counts, or the trend of the tails, promise a refutation within 3 million calls on each input and
nine tenths of the time that is left (60 s if there is no limit). So a true claim usually costs no further
call. The sizes of the rounds, and the share of the error for each look at each event, are fixed beforehand,
so stopping early or late adds no false alarms.

The bound assumes that calls are independent. The inputs take turns in a random order, so a clock or a counter
in the output favours neither. If Python state that the mechanism reaches changes, the result has a warning,
and `verify` audits again with the state put back before each call: in full after a violation or constant
outputs, and otherwise briefly. If the two audits disagree, the verdict is "undecided" and not clean. An event
whose hits come in runs or cycles gives no bound, and the audit is not clean if that event would have refuted
the claim. Nor is it clean if the noise comes from a held generator whose seed is known, or if it changes only
when the audit seeds the generators anew.

In these cases the code remembers its calls. `verify` then says "undecided" and is not clean, and `audit`
raises `Unsupported`:

- The first call on an input runs a line, draws noise, or changes a file or a native object, and no later call
  does, even with the same seeds and the state put back.
- A call reads a file and then changes it.
- Each input gives one output alone, and the code reads a file, opens a connection or holds a native object.
  Stored answers would look like no noise.
- The code answers at first and later only raises, as when a budget runs out.
"""
