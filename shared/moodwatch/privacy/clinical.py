"""Words that look like names and carry clinical meaning, where the packaged lists lack them."""

import re

from moodwatch.privacy.cues import listed

_DRUGS = listed("""
    adasuve adipex advair allegra aristada ashwagandha augmentin auvelity benzo breo camcolit carbolithium
    centrum cipramil clopixol cobenfy consta contin darvocet demerol depakin depixol deplin depo descovy
    dilantin epilim fioricet fiorinal hafyera hyzaar janumet jornay kava keflex kratom liskonum lorcet lortab
    lotrel maintena modecate mylanta nexplanon norco novocain nyquil orfiril percocet percodan perseris
    priadel qsymia quilonum reagila relprevv sinemet soma sonata sustenna sycrest symbyax trelegy trevicta
    trinza uzedy valdoxan vicodin vytorin xeplion yaz
""")
_TERMS = listed("""
    abd achilles afebrile afib akathisia alogia anhedonia antero antichrist axis cath celsius chem cisterna
    clostridium covid detox doppler endo etoh eustachian fahrenheit fallopian fundi gastro helicobacter hemi
    hep hgb holter hospitalist hypo lata magna maximus med met neuro ortho palmar pap peri petit plano pons
    porta pseudomonas psych rehab resp sat sclera spica surg tach tachy tdap toto tox troponin valsalva vena
    vit
""")
# Names too, so one of these is kept unless it stands within a name or after "her sister" or the like.
ALSO_NAMES = listed("allegra alba brady carina concha english foley french major mal soma vera")
_ACRONYMS = listed("""
    ada adhd ados ama ana anca asa ast audit bpad cams ciwa cssrs dass dui dwi edd elisa gerd ica lima madrs
    mae moca nicu osa panss perla ros scid tia timi tova wais wisc
""")
_CALENDAR = listed("""
    christmas easter fri friday mon monday ramadan saturday sunday thanksgiving thu thur thurs thursday tue
    tues tuesday wed wednesday
""")
_PEOPLES_AND_FAITHS = listed("""
    african american arabic asian bible british buddhist cantonese catholic caucasian chinese christ dutch
    english european french german god hindi hindu hispanic indian irish islam italian japanese jehovah jewish
    korean latina latino mandarin mediterranean mexican muslim native polish portuguese protestant russian
    satan spanish vietnamese
""")
_SERVICES = listed("""
    alcoholics anonymous facebook fitbit instagram internet medicaid medicare narcotics tiktok youtube zoom
""")

# Kept wherever they stand, unless a title or the like makes them a person.
LONE_EPONYMS = listed("""
    alzheimer apgar asperger babinski capgras cockcroft conners cotard crohn cushing danlos ehlers epworth
    gault gehrig gleason guillain hashimoto hodgkin huntington korsakoff lewy lyme marfan meniere munchausen
    parkinson pugh raynaud romberg rorschach sjogren tourette trendelenburg wechsler wernicke
""")
KEPT = ALSO_NAMES.union(_DRUGS, _TERMS, _ACRONYMS, _CALENDAR, _PEOPLES_AND_FAITHS, _SERVICES, LONE_EPONYMS)
# Also people's names, so these are kept only as part of a term, such as "Wilson's disease".
EPONYMS = LONE_EPONYMS | listed("""
    addison altman barrett beck bell down gilbert graves hamilton lou ludwig montgomery murphy paget stevens
    turner wells wilson young
""")
# What an eponym names. A person can have one of the second kind too, as in "Okafor's test".
CONDITIONS = listed("""
    anemia angina aphasia ataxia chorea cyst dementia disease encephalopathy esophagus lymphoma palsy
    phenomenon sarcoma sign syndrome thyroiditis triad ulcer virus wort
""")
INSTRUMENTS = listed("""
    battery bodies body catheter checklist class classification criteria delusion delusions diet disorder
    disorders drain equation examination fever figure formula fracture grade index interview inventory
    maneuver method monitor node pegboard position procedure protocol questionnaire rash rating reflex rule
    rules scale scales score scores stage staging study technique test tests therapy trial tube tumor
""")
# What may stand between the two, as in "hamilton depression rating".
QUALIFIERS = listed("""
    ankle anxiety asberg cognitive coma depression heart johnson mania risk severity sleep sleepiness suicide
""")
# Parts of any hospital or of any note, which set no place apart.
DEPARTMENTS = listed("""
    aa acute addiction adolescent adult allergy am another anticoagulation appt assisted baseline bed bedtime
    behavioral bipolar brief cardiac cardiology care ccu child clozapine cmhc cmht counseling course crisis
    current day department depot dermatology diabetes different disorder disorders eating ed emergency
    endocrine endocrinology ent er family floor gi gp group health hematology high history home hs icu
    inpatient intensive internal iop lithium local management many medical medication medicine memory mental
    micu middle mood mri multiple na nearby nephrology neurology neuropsychology nicu night nursing ob
    obstetrics occupational oncology operating or orthopedic orthopedics osh ot other outpatient outside pacu
    pain partial past pcp pediatric pediatrics php physical picu pm poison primary prior psych psychiatric
    psychiatry psychology pt public pulmonary qhs radiation radiology recovery referring rehab rehabilitation
    rest rheumatology risk room school service services several sicu sleep snf social speech stroke surgery
    surgical therapy trauma treatment unit urgent urology various vascular ward work wound
""")
DOSING = listed("""
    bid cap caps cr daily dose er gtt im iv mcg meq mg ml ointment patch po prn qam qd qhs qid sr tab tablet
    tablets tabs tid units xl xr
""")
PRESCRIBING = listed("""
    add added allergic continue continued discontinue discontinued dosage dose doses dosing effectiveness
    effects efficacy increase increased mg on prescribe prescribed prescribing received restart restarted
    safety start started starting stop stopped switch switched take takes taking taper tapered trial tried use
    using
""")
# Greek and Latin parts that names seldom have.
MEDICAL_FORM = re.compile(
    r"^(?:anti|cardio|cerebro|dys|electro|extra|gastro|hemato|hepato|hyper|hypo|inter|intra|lympho|micro|multi"
    r"|musculo|neuro|normo|osteo|pharmaco|poly|post|psycho|schizo|sub[cdmt]|thrombo|trans)..."
    r"|..(?:[aeo]tic|[ae]mia|algia|ary|ative|azole|[ceu]ral|cular|cyte|ectomy|esis|genic|gram|graphy|[gmnp]eal"
    r"|iasis|ical|ility|ism|itis|ively|ized|lepsy|logic|logist|logy|lysis|mab|mycin|nergic|(?:[ot]|el|[aei]n|rc|ph)oma|oi[cd]"
    r"|olol|osis|otomy|ous|pathic|pathy|penia|pharynx|phagia|phasia|phobia|phoric|phrenia|plasia|plasty|pnea|pril"
    r"|rrhaphy|rrhea|scope|scopic|scopy|stasis|somnia|stomy|thymia|thymic|tion|uria)s?$"
)
