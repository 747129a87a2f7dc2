"""Hand-made lists: words that show a person or place to be near, and clinical words that look like names."""

import re


def listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = listed("""
    a about after all also an and any are as at be because been before both but by can could did does due
    during each for from had has have he her here hers him his how however i if in into is it its my no nor
    not now of off on once or our out over per please she should since so than that the their them then there
    these they this those to today tomorrow under until up was we were what when where which while who whom
    whose why with without would yes yesterday you your
""")

TITLES = listed("dr drs mr mrs mx prof rev sgt herr frau mme mlle sra dott")
# These have other meanings too: multiple sclerosis, to miss a dose, "Doctor Visit".
WEAK_TITLES = listed("ms miss doctor professor nurse officer pastor rabbi judge sir madam sr fr")
CREDENTIALS = listed("md phd psyd rn np lcsw lpc lmft msw aprn pmhnp mbbs frcpsych jr")
RELATIONS = listed("""
    aunt baby boss boyfriend brother brothers caregiver carer child children colleague cousin coworker dad
    daughter daughters ex father fiance fiancee flatmate friend friends girlfriend grandchild granddaughter
    grandfather grandma grandmother grandpa grandson guardian husband kids kin landlord law mom mother mum
    neighbor neighbour nephew niece parents partner roommate sibling sister sisters son sons spouse
    stepdaughter stepfather stepmother stepson twin uncle wife
""")
NAMING_WORDS = listed("aka dear name named nickname nee signed surname")
ROLES = listed("""
    attending called cc client clinician contact coordinator counsellor counselor gp manager patient pcp
    physician provider psychiatrist psychologist pt therapist worker
""")
INTRODUCTIONS = RELATIONS | NAMING_WORDS | ROLES
PERSON_VERBS = listed("""
    admits admitted agreed agrees arrived asked asks attended attends believes called came complains denied
    denies described describes endorsed endorses feels felt lives phoned presented presents reported reports
    returns said says sleeps slept stated states takes tells thinks told took visited wants went works
""")
AUXILIARIES = listed("has is was")
NAME_PARTICLES = listed("al bin da de del della den der di dos du el ibn la le ten ter van von")
# Common given names that notes use more often as plain words, so they need more evidence than the others.
PLAIN_GIVEN_NAMES = listed("""
    amber angel autumn bill brandy chase christian crystal dawn dean destiny diamond don drew faith frank gene
    grace grant guy hazel hunter jack joy lance mark max melody misty molly patty penny ray rose sandy sherry
    sue summer
""")
MODALS = listed("may will")

FACILITIES = listed("""
    academy associates center centre clinic clinics college corp corporation ctr hosp hospice hospital
    hospitals inc infirmary institute llc ltd pharmacy prison sanatorium univ university
""")
# These end a place's name only after a word that sets it apart, as in "Mass General" or "Elm Street".
PLACE_ENDINGS = listed("""
    ave avenue bay beach blvd boulevard church city county district elementary general health healthcare
    heights hills home house island jail lane lodge manor med medical memorial parish park rd regional rehab
    road school springs st street township va valley village
""")
PLACE_OPENINGS = listed("fort ft lake mount mt port saint san santa st")
# These join a place's name in any case, as in "the Dallas clinic".
PREMISES = FACILITIES | listed("branch campus county facility general health medical office practice")
DISTRICTS = listed("area central community downtown main outpatient")
PLACE_PREPOSITIONS = listed("at from in near outside to visited visiting")
RESIDING = listed("born live lived lives living moved raised relocated resided resides residing")
ARRIVING = listed("admitted discharged presented referred transferred")
ATTENDING = ARRIVING | listed("evaluated followed hospitalized seen treated")
CITY_ACRONYMS = listed("dc la ny nyc sf")
STATE_CODES = listed("""
    ak al ar az ca co ct dc de fl ga hi ia id il in ks ky la ma md me mi mn mo ms mt nc nd ne nh nj nm nv ny
    oh ok or pa ri sc sd tn tx ut va vt wa wi wv wy
""")
# A dot after one of these ends no sentence.
SHORTENED = TITLES | listed("ave blvd ctr fr ft gen hosp med ms mt rd sr st univ vs")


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
