from .importing import UNMAPPED_FILE as UNMAPPED_FILE, import_omop as import_omop, open_source as open_source
