"""Stock Presidio, for an interpreter that has it. Reads texts as JSON, and prints its spans and its time."""

import json
import sys
import time

import en_core_web_lg  # noqa: F401  (without it, Presidio would download it)
import tldextract
from presidio_analyzer import AnalyzerEngine

tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # its bundled list, and no download
engine = AnalyzerEngine()
engine.analyze("Ann Lee is at ann@example.org.", "en")
answers = {}
for name, texts in json.load(sys.stdin).items():
    began_s = time.process_time()
    spans = [[(found.start, found.end) for found in engine.analyze(text, "en")] for text in texts]
    answers[name] = {"spans": spans, "cpu_s": time.process_time() - began_s}
print(json.dumps(answers))
