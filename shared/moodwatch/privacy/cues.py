"""Words that show a person or a place to be near."""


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
