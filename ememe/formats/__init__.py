"""The files that ememe reads and writes, other than audio and models. Others may use every module.

- Users' tables: `sheet`, on top of `rows`, `label_studio`, `cells` and `gaps`.
- Our own CSV: `tables`. Any text file: `text`.
- Annotation: `annotations` (CTM, RTTM, Audacity), `elan`, `textgrid`, `partitur`, and `transcripts` for their words.
- A new recording's words: `word_files`, which reads `subtitles`, `whisper` and annotation as `cues`.
- Kaldi's files: `kaldi` (tables and data directories) and `ark` (matrices).
- Outputs: `timelines` (results as text), `drawing` (colours and plots) and `stamps`.
"""
