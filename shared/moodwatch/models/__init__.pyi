from .bundle_files import (
    BUNDLE_FILES as BUNDLE_FILES,
    CARD_FILE as CARD_FILE,
    MANIFEST_FILE as MANIFEST_FILE,
    METRICS_FILE as METRICS_FILE,
    MODELS_FOLDER as MODELS_FOLDER,
    REPORT_FILE as REPORT_FILE,
    SWITCHES_FILE as SWITCHES_FILE,
    UNFINISHED_FOLDER as UNFINISHED_FOLDER,
    finished_entries as finished_entries,
)
from .bundles import (
    SHARES as SHARES,
    Bundle as Bundle,
    BundledModel as BundledModel,
    Manifest as Manifest,
    Part as Part,
    Provenance as Provenance,
    Split as Split,
    Weights as Weights,
    claim_folder as claim_folder,
    split_patients as split_patients,
    write_bundle as write_bundle,
)
from .calibration import Scaling as Scaling, entropy_nats as entropy_nats
from .contract import (
    Past as Past,
    Prediction as Prediction,
    Scorer as Scorer,
    ScorerInfo as ScorerInfo,
    SideModel as SideModel,
    epochs_known_by as epochs_known_by,
)
from .detector import Detector as Detector
from .loading import (
    exported_models as exported_models,
    load_model as load_model,
    load_scorer as load_scorer,
    load_side_model as load_side_model,
    named_model as named_model,
)
from .own import OwnModel as OwnModel
from .runtime import best_device as best_device, mixed_precision as mixed_precision, weights_of as weights_of
from .schedule import TrainingSchedule as TrainingSchedule
from .succession import Succession as Succession, as_threshold as as_threshold, at_threshold as at_threshold
