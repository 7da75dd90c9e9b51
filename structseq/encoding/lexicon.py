"""Classes of words that are common in bibliographies, in lower case and without punctuation.

Stored models depend on these lists. To change one, add a lexicon for a new version of
`ReferenceAttributes`, and leave the earlier ones as they are.
"""

_WORDS = {
    "month": """
        january february march april may june july august september october november december
        jan feb mar apr jun jul aug sep sept oct nov dec spring summer fall autumn winter
        janvier février mars avril mai juin juillet août septembre octobre novembre décembre
        januar februar märz juni juli oktober dezember""",
    "place": """
        usa us uk america australia austria belgium brazil canada china denmark england finland
        france germany greece holland hungary india ireland israel italy japan korea mexico
        netherlands norway poland portugal russia scotland singapore spain sweden switzerland
        taiwan alabama alaska arizona california calif carolina colorado connecticut florida
        georgia hawaii illinois indiana iowa kansas louisiana maryland massachusetts mass
        michigan minnesota missouri nevada jersey ohio ontario oregon pennsylvania quebec
        tennessee texas utah virginia washington wisconsin az ca co ct dc fl ga il ma md mi mn
        nc nh nj nm ny oh pa ri tn tx va wa wi albuquerque alto amherst amsterdam angeles arbor
        athens atlanta austin baltimore barcelona basel beijing berkeley berlin bologna bonn
        boston brussels budapest cambridge chicago chichester cliffs copenhagen dallas denver
        diego dordrecht dublin edinburgh englewood florence francisco frankfurt geneva glasgow
        hague hamburg haven heidelberg helsinki hillsdale houston ithaca jose kyoto leiden
        leipzig lisbon london los madison madrid mateo melbourne menlo milan milano minneapolis
        montreal moscow munich münchen orlando orleans osaka oslo ottawa oxford palo paris
        philadelphia pittsburgh portland prague princeton reading roma rome san santa seattle
        seoul stanford stockholm stuttgart sydney tokyo toronto vancouver venice vienna warsaw
        wien york zurich""",
    "name": """
        adam alan albert alex alexander alice amy andrea andreas andrew ann anna anne anthony
        arthur barbara ben benjamin bernard bill bob brian bruce carl carlos carol catherine
        charles chris christian christopher claude craig dan daniel dave david dennis donald
        doug douglas edward elizabeth eric frank fred gary geoffrey george gerald giovanni
        gordon greg gregory guy hans harold harry helen henry howard ian jack jacques james jan
        jane jean jeff jeffrey jennifer jim joe john jon jonathan joseph juan judith karen karl
        keith ken kenneth kevin klaus larry laura lawrence leslie linda lisa louis luca marc
        margaret maria mark martin mary matthew michael michel mike nancy nicholas patricia
        patrick paul peter philip pierre ralph raymond richard rob robert robin roger ron ronald
        roy samuel sarah scott simon stefan stephen steve steven stuart susan thomas tim timothy
        tom victor walter wei william wolfgang""",
    "meeting": """
        proceedings proc procs conference conf symposium symp sympos workshop congress
        colloquium meeting convention annual joint actes atti akten""",
    "periodical": """
        journal transactions trans letters lett review rev magazine bulletin bull annals ann
        acta quarterly communications comm commun notices surveys newsletter zeitschrift revue
        rivista""",
    "society": "acm ieee siam aaai ifip usenix society soc association assoc academy acad",
    "scope": "international int intl internat national natl european american",
    "publisher": """
        press publishers publisher publishing publications pub publ books verlag editions
        éditions inc ltd company sons springer wiley elsevier kluwer addison wesley prentice
        mcgraw kaufmann kaufman morgan academic plenum pergamon erlbaum routledge blackwell
        macmillan freeman birkhäuser chapman clarendon penguin sage dekker ablex pitman""",
    "institution": """
        university univ universität universitat université universite università institute inst
        institut department dept laboratory laboratories lab labs school college center centre
        division faculty corporation corp""",
    "report": """
        technical tech report rep rept tr thesis dissertation diss phd master masters master's
        msc doctoral memo memorandum working""",
    "note": """
        appear appears submitted forthcoming preparation unpublished manuscript preprint draft
        personal private available accepted revised reprinted translated also""",
    "editor": "editor editors ed eds edd edited hrsg hg",
    "volume": "volume vol vols no number num nr issue bd band tome",
    "pages": "pages page pp pgs pg",
    "and": "and & und et",
    "in": "in",
    "link": "a an the of for on to with by from as at via using",
    "particle": "van von de der den di da la le del jr al",
}

LEXICON = {name: frozenset(words.split()) for name, words in _WORDS.items()}
